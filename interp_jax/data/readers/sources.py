"""Telling from a path which kind of images it holds, and reading them through the cache."""

import re
from collections.abc import Callable
from pathlib import Path

from interp_jax.data.cache import cached
from interp_jax.data.readers import arrays, clips, co3d, images, tfds
from interp_jax.data.readers.folders import read_folder
from interp_jax.data.readers.image_table import read_image_table
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.errors import InputError

Reader = Callable[[Path, ReadOptions], Fields]

# A pattern for the end of a file's name, in lower case -> its reader.
FILE_READERS: dict[str, Reader] = {
    r"\.npz": arrays.read_npz,
    r"\.npy": arrays.read_npy,
    r"\.(csv|tsv|txt)(\.gz)?": read_image_table,
    r"(\.idx\d?|ubyte)(\.gz)?": arrays.read_idx,
    "|".join(map(re.escape, (*clips.VIDEO_ENDINGS, *images.ENDINGS))): clips.read_clip,
}


def reader_for(path: Path) -> Reader:
    if path.is_dir():
        if co3d.is_co3d(path):
            return co3d.read_co3d
        return tfds.read_tfds if tfds.prepared_folders(path) else read_folder
    for ending, reader in FILE_READERS.items():
        if re.search(f"({ending})$", path.name.lower()):
            return reader
    raise InputError(
        "data.path must be a folder of images, a CSV or TSV table, a video or GIF, or an .npz, "
        f".npy or IDX file, not {path}"
    )


def read_source(path: Path, options: ReadOptions, reader: Reader | None = None) -> Fields:
    """The arguments of `Sequences`, from `reader` or else the one that suits `path`."""
    chosen = reader or reader_for(path)
    if options.crop == "mask" and chosen is not co3d.read_co3d:
        raise InputError(f"data.crop=mask needs CO3D's masks, and {path} is not CO3D")
    try:
        return cached(path, (chosen.__name__, options), lambda: chosen(path, options))
    except MemoryError as error:
        raise InputError(f"there is not enough memory to read {path}: {error}") from error
