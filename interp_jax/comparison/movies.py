"""Saving frames as an animation, a video or numbered PNG files."""

import io
from collections.abc import Callable
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np

from interp_jax.data.readers.images import as_picture
from interp_jax.errors import InputError, check_values, optional_import, writing
from interp_jax.files import locate, write_whole
from interp_jax.pixels import ByteImages

_ANIMATIONS = (".gif", ".webp")
# Ending -> container and codec.
_VIDEOS = {".mp4": ("mp4", "libx264"), ".mov": ("mov", "libx264"), ".webm": ("webm", "libvpx-vp9")}


def frame_writer(path: str | PathLike[str], fps: float = 12) -> Callable[[ByteImages], None]:
    """A function that saves frames at `path`. What it could not write is refused now.

    The ending chooses the format: .gif, .webp, .mp4, .mov or .webm. A path with no ending is a
    folder, which gets frame_0000.png and so on.

    Example:
        >>> frame_writer("path.gif")(frames)  # doctest: +SKIP
    """
    check_values({"fps": fps}, {}, {"fps": (0.1, 50)})
    target = Path(path).expanduser()
    ending = "" if target.is_dir() or str(path).endswith("/") else target.suffix.lower()
    if ending and ending not in (*_ANIMATIONS, *_VIDEOS):
        known = ", ".join([*_ANIMATIONS, *_VIDEOS])
        raise InputError(f"cannot write {ending} files; use {known}, or a folder for PNG files")
    if ending in _VIDEOS:
        optional_import("av", "video")
    if not ending and any(target.glob("frame_*.png")):
        raise InputError(f"{path} already holds frames, which new ones would mix with")
    with writing(path):
        (target.parent if ending else target).mkdir(parents=True, exist_ok=True)

    def write(frames: ByteImages) -> None:
        if ending:
            encode = _video if ending in _VIDEOS else _animation
            write_whole(locate(target), encode(frames, ending, fps))
            return
        for number, frame in enumerate(frames):
            with writing(path):
                as_picture(frame).save(target / f"frame_{number:04}.png")

    return write


def _animation(frames: ByteImages, ending: str, fps: float) -> bytes:
    buffer, (first, *rest) = io.BytesIO(), map(as_picture, frames)
    options = {"duration": round(1000 / fps), "loop": 0, "quality": 90}
    first.save(buffer, ending[1:], save_all=True, append_images=rest, **options)
    return buffer.getvalue()


def _video(frames: ByteImages, ending: str, fps: float) -> bytes:
    av, buffer, (container, codec) = optional_import("av", "video"), io.BytesIO(), _VIDEOS[ending]
    # Players expect colour at half the resolution, which needs sides of even length.
    margins = [(0, side % 2) for side in frames.shape[1:3]] + [(0, 3 - frames.shape[3])]
    with av.open(buffer, "w", format=container) as file:
        rate = Fraction(fps).limit_denominator(1001)
        stream = file.add_stream(codec, rate, options={"crf": "17"})
        stream.height, stream.width = (side + side % 2 for side in frames.shape[1:3])
        stream.pix_fmt = "yuv420p"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.pad(frame, margins, "edge"))))
        file.mux(stream.encode())
    return buffer.getvalue()
