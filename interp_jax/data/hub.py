"""A model's files, from a folder or from the Hugging Face Hub."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from interp_jax.errors import InputError, optional_import


def model_folder(name: str | PathLike[str], patterns: Sequence[str], extra: str) -> Path:
    """`name` if it is a folder, and else the folder to which that model's files were downloaded.

    Only files that match `patterns` are downloaded, and only once. `extra` is the extra of this
    package to recommend if the hub's client is not installed.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    hub = optional_import("huggingface_hub", extra)
    try:
        return Path(hub.snapshot_download(str(name), allow_patterns=list(patterns)))
    except hub.errors.HFValidationError as error:
        raise InputError(f"{name} is not a folder, nor a hub name such as owner/model") from error
    except hub.errors.LocalEntryNotFoundError as error:
        reason = "it has not been downloaded before, and the hub cannot be reached or refused it"
        raise InputError(f"{name} is not a folder; {reason}") from error
    except hub.errors.HfHubHTTPError as error:
        raise InputError(
            f"{name} is not a folder, and the hub answered {error.response.status_code} for it: "
            "check the name, and run `hf auth login` if the model is private or gated"
        ) from error
