"""`model.name=best`: the model that won on validation data of each kind and split."""

from interp_jax.models.spec import Summary

_BY_KIND = {"graphs": "timeline", "counts": "def", "arrays": "array_vae"}
# `pose` draws only what it has seen, which a held-out stretch or object may not resemble.
_IMAGES_BY_SPLIT = {"view": "pose", "gap": "warp", "object": "warp"}


def choose(summary: Summary) -> str:
    return _BY_KIND.get(summary["kind"]) or _IMAGES_BY_SPLIT[summary["split_by"]]
