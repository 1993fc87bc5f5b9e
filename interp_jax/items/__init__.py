"""The kinds of item. To add one, write a subclass of `ItemKind` and list it here."""

from typing import Any

from interp_jax.errors import InputError
from interp_jax.items.arrays import ArrayKind
from interp_jax.items.counts import CountKind
from interp_jax.items.graphs import GraphKind
from interp_jax.items.images import ImageKind
from interp_jax.items.kind import ItemKind

KINDS: dict[str, ItemKind] = {
    "images": ImageKind(),
    "graphs": GraphKind(),
    "counts": CountKind(),
    "arrays": ArrayKind(),
}


def kind_name(x: Any, name: str | None) -> str:
    """The kind that `name` asks for, or else the one that the type of `x` implies."""
    implied = [own for own, kind in KINDS.items() if isinstance(x, kind.container)]
    if name is not None and name not in KINDS:
        raise InputError(f"kind cannot be {name!r}; use {', '.join(KINDS)}")
    if name is not None and implied != ([] if KINDS[name].dense else [name]):
        raise InputError(f"kind is {name!r}, but x is a {type(x).__name__}")
    return name or (implied[0] if implied else "images")


def kind_in(summary: dict[str, Any]) -> str:
    """The kind in a summary of data. Those of format 1 imply it by their other keys."""
    implied = "graphs" if "nodes" in summary else "counts" if "tokens" in summary else "images"
    return summary.get("kind", implied)
