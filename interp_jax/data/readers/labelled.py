"""Images that have labels and no t, in MNIST's pair of IDX files."""

import re
from pathlib import Path

import numpy as np

from interp_jax.data.readers.arrays import idx_array
from interp_jax.data.readers.images import resize
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.errors import InputError

_IMAGES = re.compile(r"images([-.])idx3", re.IGNORECASE)


def read_labelled(path: Path, options: ReadOptions) -> Fields:
    """A file such as t10k-images-idx3-ubyte.gz, or all such files of a folder, end to end."""
    files = sorted(
        f for f in (path.iterdir() if path.is_dir() else [path]) if _IMAGES.search(f.name)
    )
    if not files:
        raise InputError(f"{path} has no file named like t10k-images-idx3-ubyte")
    # A folder often holds each file both gzipped and unpacked.
    files = list({file.name.removesuffix(".gz"): file for file in files}.values())
    images, labels = [], []
    for file in files:
        wanted = _IMAGES.sub(r"labels\1idx1", file.name).lower().removesuffix(".gz")
        beside = [f for f in file.parent.iterdir() if f.name.lower().removesuffix(".gz") == wanted]
        if not beside:
            raise InputError(f"{file} has no {wanted} beside it")
        images.append(idx_array(file, "images"))
        labels.append(idx_array(beside[0], "labels"))
        if images[-1].shape[1:] != images[0].shape[1:] or labels[-1].shape != images[-1].shape[:1]:
            raise InputError(f"{file} does not match its labels, or the size of the other images")
    x = np.concatenate(images)
    x = x[..., None] if x.ndim == 3 else x
    return {
        "x": resize(x, np.arange(len(x)), options.image_size),
        "label": np.concatenate(labels),
        "source": " and ".join(file.name for file in files),
        "notes": ["the files are joined, and split anew"] * (len(files) > 1),
    }
