"""Finding the class that `my_module:MyModel` names.

The name may come from a work directory that someone else made. So it is looked up on the user's
own Python path alone, never inside a work directory, and must be a Flax module before it is called.
"""

import importlib
import importlib.util
import itertools
import sys
from pathlib import Path

import flax.linen as nn

from interp_jax.errors import InputError


def import_model_class(name: str) -> type[nn.Module]:
    module_name, _, class_name = name.partition(":")
    parts = module_name.split(".")
    if not all(part.isidentifier() for part in (*parts, class_name)):
        raise InputError(
            f"model.name={name} must have the form my_module:MyModel, with the module named as "
            "in an import statement, not as a file"
        )
    importlib.invalidate_caches()  # the file may be newer than this process
    # A package's parents run as it is looked up, so each is checked before the next.
    for prefix in itertools.accumulate(parts, "{}.{}".format):
        if prefix not in sys.modules:
            _import_users_module(prefix, name)
    found = vars(sys.modules[module_name]).get(class_name)
    if found is None:
        raise InputError(f"model.name={name}: {module_name} defines no {class_name}")
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"model.name={name}: {class_name} is not a subclass of flax.linen.Module")
    for method in ("encode", "decode"):
        if not callable(getattr(found, method, None)):
            raise InputError(f"model.name={name}: {class_name} needs a method named {method}")
    return found


def _import_users_module(module: str, name: str) -> None:
    # Importing a package's __main__, or some of Python's own modules, runs a program.
    if module.endswith(".__main__") or module.partition(".")[0] in sys.stdlib_module_names:
        raise InputError(f"model.name={name}: {module} is a program or a part of Python itself")
    parent = sys.modules.get(module.rpartition(".")[0])
    spec = None if parent and not hasattr(parent, "__path__") else importlib.util.find_spec(module)
    if spec is None:
        raise InputError(
            f"model.name={name}: there is no module {module} on the Python path; "
            "run from the folder that holds it, or add that folder to PYTHONPATH"
        )
    places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]
    for folder in (*places, *(place.parent for place in places)):
        if (folder / "experiment.json").exists():
            raise InputError(
                f"model.name={name}: {module} lies in the work directory {folder}, and code is "
                "never run from one; if it is yours, move it to another folder on the Python path"
            )
    try:
        importlib.import_module(module)
    except (ImportError, SyntaxError) as error:
        raise InputError(f"model.name={name}: cannot import {module}: {error}") from error
