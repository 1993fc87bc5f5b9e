"""Videos and animated images. Each file is one sequence, and t is in seconds."""

import contextlib
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageSequence
from tqdm.auto import tqdm

from interp_jax.data.readers import images, limits
from interp_jax.data.readers.options import Fields, ReadOptions, evenly, natural_order
from interp_jax.errors import InputError, optional_import

VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")


class _Clip(NamedTuple):
    header: images.Header
    count_frames: int
    # From the numbers of the frames wanted to their times and pictures.
    frames: Callable[[Container[int]], Iterator[tuple[float, Image.Image]]]


def is_clip(file: Path) -> bool:
    if file.suffix.lower() not in (".gif", ".webp"):
        return file.suffix.lower() in VIDEO_ENDINGS
    with images.opened(file) as image:
        return getattr(image, "is_animated", False)


def read_clip(file: Path, options: ReadOptions) -> Fields:
    return read_clips({file.name: file}, file.name, options)


def read_clips(files: Mapping[str, Path], source: str, options: ReadOptions) -> Fields:
    """`files` maps each sequence's name to its file. One whole frame is in memory at a time."""
    clips = {
        name: (_video if files[name].suffix.lower() in VIDEO_ENDINGS else _animation)(files[name])
        for name in sorted(files, key=natural_order)[: options.max_objects or None]
    }
    wanted = {name: evenly(clip.count_frames, options.max_views) for name, clip in clips.items()}
    shape = images.common_shape((clip.header for clip in clips.values()), options.image_size)
    x = images.allocate(sum(map(len, wanted.values())), shape)
    frames = (
        (name, *frame) for name, clip in clips.items() for frame in clip.frames(set(wanted[name]))
    )
    t: list[float] = []
    group = []
    for name, time, picture in tqdm(frames, "reading", len(x), unit="frame", delay=3):
        x[len(t)] = images.fitted(picture, shape)
        t.append(time)
        group.append(name)
    # A video that was trimmed without being encoded again holds frames that are never shown.
    return {"x": x[: len(t)], "t": np.array(t), "group": group, "source": source}


def _animation(file: Path) -> _Clip:
    def frames(wanted: Container[int]) -> Iterator[tuple[float, Image.Image]]:
        with images.opened(file) as image:
            milliseconds = 0
            for number, frame in enumerate(ImageSequence.Iterator(image)):
                frame.load()  # WebP tells a frame's duration only then
                if number in wanted:
                    yield milliseconds / 1000, images.flattened(frame.copy())
                # The pages of a TIFF stack have no duration, and count one each.
                milliseconds += frame.info.get("duration") or 1000

    header = images.header(file)
    with images.opened(file) as image:
        count = getattr(image, "n_frames", 1)
        if count < 2:
            raise InputError("it is a single picture; give data.path the folder of frames")
        return _Clip(header._replace(size=image.size), count, frames)


@contextlib.contextmanager
def _opened_video(file: Path) -> Iterator[Any]:
    av = optional_import("av", extra="video")
    # A playlist under a video's name must not make FFmpeg open other files or addresses.
    allowed = {"format_whitelist": "mov,avi,matroska", "protocol_whitelist": "file"}
    try:
        with av.open(str(file.resolve()), container_options=allowed) as container:
            if not container.streams.video:
                raise InputError(f"{file} has no video in it")
            codec = container.streams.video[0].codec_context
            limits.check_pixels((codec.width, codec.height), file)
            codec.thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise InputError(f"cannot read the video {file}: {error.strerror}") from error


def _upright(frame: Any) -> Image.Image:
    """Phones store the frames as the sensor saw them, with the angle to turn them by."""
    return frame.to_image().rotate(frame.rotation, expand=True)


def _video(file: Path) -> _Clip:
    def frames(wanted: Container[int]) -> Iterator[tuple[float, Image.Image]]:
        with _opened_video(file) as container:
            # AVI stores no presentation times, and FFmpeg's guesses at them can be out of order.
            timed = container.format.name != "avi"
            rate = container.streams.video[0].guessed_rate or 1
            for number, frame in enumerate(container.decode(video=0)):
                if number in wanted:
                    known = timed and frame.time is not None
                    yield (frame.time if known else float(number / rate)), _upright(frame)

    with _opened_video(file) as container:
        count = sum(packet.size > 0 for packet in container.demux(video=0))
    first = next(frames({0}), None)
    if first is None:
        raise InputError(f"{file} has no frames")
    return _Clip(images.Header(first[1].size, grey=False), count, frames)
