"""One category of CO3D (Reizenstein et al.), version 1 or 2. t is the annotated frame number."""

import collections
import gzip
import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from interp_jax.data.readers import images, limits
from interp_jax.data.readers.account import in_words, left_out
from interp_jax.data.readers.options import Fields, ReadOptions, evenly, natural_order
from interp_jax.errors import InputError

ANNOTATIONS = "frame_annotations.jgz"
# A fifth of them are the three test views that a triplet needs.
MIN_FRAMES = 15
_MAX_ANNOTATION_BYTES = 2**30
_MASK_THRESHOLD = 0.4 * 255
_MASK_MARGIN = 1.3


class _Frame(NamedTuple):
    sequence: str
    number: int
    image: str
    size: tuple[int, int]
    mask: str | None  # None if there is none, or it is empty


def is_co3d(folder: Path) -> bool:
    return (folder / ANNOTATIONS).is_file() or any(folder.glob(f"*/{ANNOTATIONS}"))


def read_co3d(path: Path, options: ReadOptions) -> Fields:
    """`path` is the data set's root or one category's folder. The images are cropped square."""
    category = _category(path, options.category)
    root, masked = category.parent, options.crop == "mask"
    sequences = _annotations(category / ANNOTATIONS)
    watched = [category, category / ANNOTATIONS]
    frames: list[_Frame] = []
    chosen = 0
    skipped: collections.Counter[tuple[str, str]] = collections.Counter()
    for name in sorted(sequences, key=natural_order):
        if chosen == options.max_objects > 0:
            skipped["sequence", "past data.max_objects"] += 1
            continue
        if not (category / name).is_dir():
            skipped["sequence", "not downloaded"] += 1
            continue
        listed = sorted(sequences[name], key=lambda frame: frame.number)
        watched += [root / frame.image for frame in listed]
        shown = [frame for frame in listed if not _is_black(root / frame.image, frame.size)]
        usable = [frame for frame in shown if frame.mask or not masked]
        skipped["frame", "black"] += len(listed) - len(shown)
        skipped["frame", "no mask"] += len(shown) - len(usable)
        if len(usable) < MIN_FRAMES:
            skipped["sequence", f"under {MIN_FRAMES} frames"] += 1
            continue
        chosen += 1
        kept = evenly(len(usable), options.max_views)
        skipped["frame", "past data.max_views"] += len(usable) - len(kept)
        frames += [usable[i] for i in kept]
    account = [entry for key, count in skipped.items() for entry in left_out(count, *key)]
    if not frames:
        notes = ", ".join(in_words(account))
        raise InputError(f"{category} has no usable sequence ({notes or 'none is annotated'})")

    side = min(options.image_size, int(np.median([min(frame.size) for frame in frames])))
    masks = [root / frame.mask for frame in frames if masked and frame.mask]
    if missing := [mask for mask in masks if not mask.is_file()]:
        raise InputError(f"{missing[0]} is annotated but missing; data.crop=centre needs no masks")

    def picture(i: int) -> Image.Image:
        file = root / frames[i].image
        return _about_mask(file, masks[i], side) if masked else images.decode(file, side)

    version = 2 if (category / "set_lists").is_dir() else 1
    known = version == 2 or (category / "set_lists.json").is_file()
    return {
        "x": images.decode_all(picture, len(frames), (side, side, 3)),
        "t": np.array([frame.number for frame in frames]),
        "group": [frame.sequence for frame in frames],
        "source": f"CO3D{f' v{version}' * known} {category.name}, {options.crop} crop",
        "left_out": account,
        "watched": watched + masks,
    }


def _category(path: Path, name: str) -> Path:
    for folder in (path.resolve(), path / name):
        if (folder / ANNOTATIONS).is_file():
            return folder
    found = sorted(file.parent.name for file in path.glob(f"*/{ANNOTATIONS}"))
    if found:
        raise InputError(f"{path} has no {name!r}; set data.category to one of {', '.join(found)}")
    raise InputError(
        f"{path} is not CO3D: it has no {name}/{ANNOTATIONS}. configs/images.py reads frames that "
        "have no annotations"
    )


def _annotations(path: Path) -> dict[str, list[_Frame]]:
    def slim(record: dict[str, Any]) -> Any:
        """Drops the cameras and depths as it goes, which are most of the memory."""
        if "sequence_name" not in record or "image" not in record:
            return record
        image, mask = record["image"], record.get("mask") or {}
        seen = mask and (mask.get("mass") is None or mask["mass"] > 1)
        height, width = image["size"]
        limits.check_pixels((width, height), image["path"])
        name, number = str(record["sequence_name"]), int(record["frame_number"])
        return _Frame(name, number, image["path"], (width, height), mask["path"] if seen else None)

    sequences = collections.defaultdict(list)
    try:
        with gzip.open(path) as file:
            content = file.read(_MAX_ANNOTATION_BYTES + 1)
        if len(content) > _MAX_ANNOTATION_BYTES:
            raise InputError(f"it unpacks to over the limit of {_MAX_ANNOTATION_BYTES >> 30} GiB")
        for frame in json.loads(content, object_hook=slim):
            sequences[frame.sequence].append(frame)
    except (KeyError, TypeError, AttributeError) as error:
        fields = "sequence_name, frame_number, and an image with a path and a size"
        raise InputError(f"{path} must list frames, each with {fields}") from error
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return sequences


def _is_black(file: Path, size: tuple[int, int]) -> bool:
    """Version 2 blacks out the frames of its hidden test set."""
    if not file.is_file():
        raise InputError(f"{file} is annotated but missing; is the download complete?")
    # A black JPEG has under a byte for every 30 pixels, so most photographs need no decoding.
    if file.stat().st_size > 1024 + size[0] * size[1] / 30:
        return False
    return images.decode(file, 1).getbbox() is None


def _about_mask(file: Path, mask_file: Path, side: int) -> Image.Image:
    """The square about the object, with a margin. It is black where it leaves the photograph."""
    with images.opened(mask_file) as mask:
        width, height = mask.size
        box = mask.convert("L").point(lambda value: 255 * (value > _MASK_THRESHOLD)).getbbox()
    left, top, right, bottom = box or (0, 0, width, height)
    extent = max(right - left, bottom - top) * _MASK_MARGIN
    picture = images.decode(file, round(side * min(width, height) / extent) + 1)
    scale = picture.width / width
    x, y, half = scale * (left + right) / 2, scale * (top + bottom) / 2, max(1, scale * extent / 2)
    return picture.crop((round(x - half), round(y - half), round(x + half), round(y + half)))
