"""The quantity that a semi-supervised model is told for some items: t, the object, or a label."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.errors import InputError

MAX_CLASSES = 100


class Label(NamedTuple):
    name: str
    classes: int  # 0 if it is continuous
    period: float | None = None

    @classmethod
    def all(cls, summary: dict[str, Any]) -> list["Label"]:
        known = [cls(key, classes) for key, classes in summary.get("labels", {}).items()]
        known += [cls("t", 0, summary["period"])] if summary["t_range"] else []
        return known + ([cls("group", summary["groups"])] if summary["groups"] > 1 else [])

    @classmethod
    def named(cls, name: str, summary: dict[str, Any]) -> "Label":
        """With "auto": the data's first label, or else t, or else the object."""
        known = cls.all(summary)
        for label in known:
            if name in ("auto", label.name):
                return label
        names = ", ".join(label.name for label in known) or "no t, objects or labels"
        raise InputError(f"model.label cannot be {name!r}; the data has {names}")

    @property
    def size(self) -> int:
        return self.classes or (2 if self.period else 1)

    def values(self, data: Sequences) -> np.ndarray:
        return data.labels[self.name] if self.name in data.labels else getattr(data, self.name)

    def encoded(
        self, data: Sequences, known: Int[np.ndarray, " known"]
    ) -> Float[np.ndarray, "items size"]:
        """One-hot; or the cosine and sine of a turn; or scaled to variance 1 over `known`."""
        values = self.values(data)
        if self.classes:
            return np.eye(self.classes, dtype=np.float32)[np.unique(values, return_inverse=True)[1]]
        if self.period:
            angle = 2 * np.pi * values / self.period
            return (np.sqrt(2) * np.column_stack([np.cos(angle), np.sin(angle)])).astype(np.float32)
        scaled = (values - values[known].mean()) / (values[known].std() or 1)
        return scaled[:, None].astype(np.float32)

    def chosen(
        self, data: Sequences, items: Int[np.ndarray, " items"], count: int, seed: int
    ) -> Int[np.ndarray, " chosen"]:
        """`count` of `items` (all, if 0), taken from each class in turn, or else each object."""
        if count > len(items):
            raise InputError(f"model.labels is {count}, but there are {len(items)} training items")
        shuffled = np.random.default_rng(seed).permutation(items)
        turn = np.empty(len(items), int)
        for _, own in members_by_group(
            (self.values(data) if self.classes else data.group)[shuffled]
        ):
            turn[own] = np.arange(len(own))
        return np.sort(shuffled[np.argsort(turn, kind="stable")][: count or None])
