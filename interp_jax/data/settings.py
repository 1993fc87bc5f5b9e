"""The `data` settings and their defaults. Nothing here imports JAX or a reader."""

from ml_collections.config_dict import placeholder

DEFAULTS = {
    "kind": "images",
    "path": "",
    "image_size": 128,
    "period": placeholder(float),
    "fractions": (0.5, 0.25, 0.25),
    "columns": (),
    "time_format": "auto",
    "axes": "",
    "pixel_range": (),
    "id_case": "ask",
    "graph": "auto",
    "snapshots": 200,
    "window": 0.0,
    "max_nodes": 1000,
    "cut": "active",
    "span": "graph",
    "split_by": "auto",
    "gap_items": 0,
    "split_version": 2,
    "max_objects": 0,
    "max_views": 0,
    "category": "chair",
    "crop": "centre",
}
