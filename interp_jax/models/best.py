"""`model.name=auto` and `best`: the models that stand for them on each kind of data and split."""

from interp_jax.models.spec import Summary

_BY_KIND = {"graphs": "timeline", "counts": "def", "arrays": "array_vae"}
_IMAGES_BY_SPLIT = {"view": "pose", "gap": "pose", "object": "warp"}
_ACROSS_GAPS = {"images": "motion", "graphs": "switch"}


def best(summary: Summary) -> str:
    """Runs are saved under this name, so what it stands for must never change."""
    return _BY_KIND.get(summary["kind"]) or _IMAGES_BY_SPLIT[summary["split_by"]]


def auto(summary: Summary) -> str:
    """`best`, but for stretches that are held out, which remembering cannot bridge."""
    gaps = summary["split_by"] == "gap"
    return _ACROSS_GAPS.get(summary["kind"], best(summary)) if gaps else best(summary)
