"""`model.name=best`: the model that stands for it on each kind of data and split."""

from interp_jax.models.spec import Summary

_BY_KIND = {"graphs": "timeline", "counts": "def", "arrays": "array_vae"}
_IMAGES_BY_SPLIT = {"view": "pose", "gap": "pose", "object": "warp"}


def choose(summary: Summary) -> str:
    return _BY_KIND.get(summary["kind"]) or _IMAGES_BY_SPLIT[summary["split_by"]]
