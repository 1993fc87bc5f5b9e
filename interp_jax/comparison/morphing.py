"""The frames that a model makes between pictures."""

import functools
import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps
from tqdm.auto import tqdm

from interp_jax.comparison.entries import Entry, data_summary, entry_of
from interp_jax.data.readers import images, limits
from interp_jax.errors import InputError, check_values
from interp_jax.evaluation import path_scores
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Interpolator, encode_items
from interp_jax.evaluation.lpips import LPIPS
from interp_jax.interpolate import INTERPOLATORS, spline
from interp_jax.items import KINDS, kind_in
from interp_jax.pixels import ByteImages, checked_images, to_bytes, to_unit

Weights = Float[np.ndarray, " frames"]
_IMAGES = KINDS["images"]
# To even out its speed, a path is first measured at this many times as many frames.
_OVERSAMPLING = 2


def morph_frames(
    model: Any,
    pictures: Sequence[Any],
    frames: int = 16,
    *,
    interpolator: str | Interpolator | None = None,
    even_speed: bool | LPIPS = False,
    loop: bool = False,
    image_size: int = 512,
    progress: bool = False,
) -> ByteImages:
    """Frames that pass through two or more pictures, as uint8 (frames, height, width, channels).

    Args:
        model: a work directory, a hub name, or anything else with a decoder that `compare_models`
            takes.
        pictures: files, Pillow images or arrays, of any sizes. A run gets them at the size that it
            was trained on. Those of another aspect ratio are cropped about their centre.
        frames: how many frames to make in all. The first and the last are the model's own
            reconstructions of the first and the last picture.
        interpolator: a name or a function `f(z1, z2, lam)`. By default it is the run's learned one
            if it has one, slerp for a diffusion model, and else linear.
        even_speed: whether to place the frames at equal LPIPS steps, which takes three times as
            long. Pass an `LPIPS` to use other weights than the downloaded ones.
        loop: whether to return from the last picture to the first.
        image_size: for a model that takes any size, the most pixels on the longer side.
        progress: whether to show a progress bar.

    Example:
        >>> frames = morph_frames("runs/mine", ["a.jpg", "b.jpg"], 16)  # doctest: +SKIP
    """
    if isinstance(pictures, str | PathLike) or len(pictures) < 2:
        raise InputError("give at least two pictures")
    ranges = {"frames": (len(pictures), 10_000), "image_size": (1, 4096)}
    check_values({"frames": frames, "image_size": image_size}, {}, ranges)
    opened = [_opened(picture, image_size) for picture in pictures]
    entry = entry_of(model)
    keyframes = _fitted(opened, _shape(entry, opened, image_size))
    limits.check_bytes(frames * keyframes[0].nbytes, f"{frames:,} frames")
    distance = LPIPS() if even_speed is True else even_speed
    if distance:
        distance.check(keyframes.shape[1:])
    draw = _path(entry, keyframes, interpolator, loop)
    measured = np.linspace(0, 1, _OVERSAMPLING * frames + 1 if distance else 0)
    batches = Batches(min(frames, _IMAGES.batch_size(keyframes, 1)), padded=bool(entry.run))

    with tqdm(
        desc="morphing", total=frames + len(measured), unit="frame", disable=not progress
    ) as bar:

        def drawn(lam: Weights) -> ByteImages:
            def batch(rows: np.ndarray) -> ByteImages:
                pixels = _IMAGES.conform(draw(lam[rows].astype(np.float32)), keyframes, len(rows))
                if not np.isfinite(pixels).all():
                    raise InputError("the model gave pixels that are not finite")
                bar.update(len(np.unique(rows)))
                return to_bytes(pixels)

            return batches.map(batch, len(lam))

        # A loop's last frame would repeat its first.
        lam = np.linspace(0, 1, frames + loop)
        if distance:
            # LPIPS is a squared distance. Only its root adds up along a path, whatever the step.
            steps = np.sqrt(distance.along(drawn(measured)))
            lam = path_scores.even_speed(measured, steps, len(lam))
        return drawn(lam[:frames])


def chosen_interpolator(entry: Entry, wanted: str | None) -> tuple[str, Interpolator]:
    """The one named, or else the one that the model would be used with."""
    known = entry.interpolators if entry.run else {**INTERPOLATORS, **entry.interpolators}
    name = wanted or next(name for name in ("own", "mlp", *entry.interpolators) if name in known)
    check_values({"interpolator": name}, {"interpolator": known}, {})
    return name, known[name]


def _path(
    entry: Entry, keyframes: ByteImages, interpolator: str | Interpolator | None, loop: bool
) -> Callable[[Weights], Any]:
    """From places on the whole path, between 0 and 1, to the pictures there."""
    inputs, count = to_unit(keyframes), len(keyframes)
    if entry.method:
        return functools.partial(_pair_by_pair, entry.method, inputs, count - 1 + loop)
    if not (entry.encode and entry.decode):
        raise InputError(f"the model ({entry.description}) has no decoder, so it makes no pictures")
    rule = interpolator if callable(interpolator) else chosen_interpolator(entry, interpolator)[1]
    codes = encode_items(entry.encode, entry.decode, inputs.__getitem__, np.arange(count), count)
    if not entry.fingerprint:  # someone's own decoder may use another range of pixels
        decoded = _IMAGES.conform(codes.decode(codes.table), keyframes, count)
        _IMAGES.check_reconstructions(decoded, keyframes)

    stretches = functools.partial(
        _pair_by_pair, rule, codes.as_given(codes.table), count - 1 + loop
    )
    # A learned interpolator, or someone's own, may be unable to extrapolate as a spline needs.
    smooth = functools.partial(spline, codes.table, interpolator=rule, closed=loop)
    along = smooth if count > 2 and rule in INTERPOLATORS.values() else stretches
    return lambda lam: codes.decode(along(lam))


def _pair_by_pair(between: Callable[..., Any], keys: Any, stretches: int, lam: Weights) -> Any:
    start = np.minimum((lam * stretches).astype(int), stretches - 1)
    share = (lam * stretches - start).astype(np.float32)
    return between(keys[start], keys[(start + 1) % len(keys)], share)


def _opened(picture: Any, image_size: int) -> Image.Image:
    if isinstance(picture, str | PathLike):
        return images.decode(Path(picture).expanduser(), image_size)
    if isinstance(picture, Image.Image):
        return images.flattened(ImageOps.exif_transpose(picture))
    return images.as_picture(checked_images(np.asarray(picture)[None], "a picture")[0])


def _shape(entry: Entry, pictures: list[Image.Image], image_size: int) -> images.Shape:
    if not entry.run:
        headers = (images.Header(p.size, Image.getmodebase(p.mode) == "L") for p in pictures)
        return images.common_shape(headers, image_size)
    summary = data_summary(entry.run)
    if kind_in(summary) != "images":
        raise InputError(f"{entry.run.workdir} was trained on {kind_in(summary)}, not on images")
    return tuple(summary["shape"])


def _fitted(pictures: list[Image.Image], shape: images.Shape) -> ByteImages:
    for number, picture in enumerate(pictures, 1):
        ratio = picture.width / picture.height * shape[0] / shape[1]
        if (kept := min(ratio, 1 / ratio)) < 0.95:
            warnings.warn(
                f"picture {number} is cropped to its middle {kept:.0%}, to fit frames that are "
                f"{shape[1]} pixels wide and {shape[0]} high",
                stacklevel=3,
            )
    return np.stack([images.fitted(picture, shape) for picture in pictures])
