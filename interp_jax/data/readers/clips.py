"""Videos, animations and TIFF stacks. Each is one sequence, and t is in seconds or in pages."""

import contextlib
import itertools
import math
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageSequence
from tqdm.auto import tqdm

from interp_jax.data.readers import depth, images, limits, tiff
from interp_jax.data.readers.account import LeftOut, left_out, merged
from interp_jax.data.readers.options import UNNAMED, Fields, ReadOptions, evenly, natural_order
from interp_jax.errors import InputError, optional_import

VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
# What browsers make of a frame whose delay is 0.
_USUAL_MILLISECONDS = 100

_Frames = Iterator[tuple[float, Image.Image | depth.Pixels]]


class _Clip(NamedTuple):
    header: images.Header
    # From the numbers of the frames wanted to their times and pictures.
    frames: Callable[[Container[int]], _Frames]
    notes: list[str]
    left_out: LeftOut
    extents: tuple[depth.Extent, ...] = ()


def is_clip(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_ENDINGS or images.header(file).frames > 1


def read_clip(file: Path, options: ReadOptions) -> Fields:
    return read_clips({UNNAMED: file}, options, {}) | {"source": file.name}


def read_clips(
    files: Mapping[str, Path], options: ReadOptions, splits: Mapping[Path, str | None]
) -> Fields:
    """`files` maps each sequence's name to its file. A video is decoded a frame at a time."""
    clips: dict[str, _Clip] = {}
    split_of = {}
    names = sorted(files, key=natural_order)
    for name in names[: options.max_objects or None]:
        found = _clips_in(files[name], options.axes)
        for number, clip in enumerate(found):
            key = name if len(found) == 1 else f"{name}/{number + 1}".removeprefix(f"{UNNAMED}/")
            clips[key], split_of[key] = clip, splits.get(files[name])
    unread = len(clips) + len(names[options.max_objects or len(names) :])
    clips = dict(itertools.islice(clips.items(), options.max_objects or None))
    wanted = {name: evenly(clip.header.frames, options.max_views) for name, clip in clips.items()}
    headers = [clip.header for clip in clips.values()]
    shape = images.common_shape(headers, options.image_size)
    extents = (extent for clip in clips.values() for extent in clip.extents)
    scale, notes = depth.common_scale(extents, options.pixel_range)
    x = images.allocate(sum(map(len, wanted.values())), shape)
    frames = (
        (name, *frame) for name, clip in clips.items() for frame in clip.frames(set(wanted[name]))
    )
    t: list[float] = []
    group = []
    for name, time, picture in tqdm(frames, "reading", len(x), unit="frame", delay=3):
        x[len(t)] = images.fitted(images.flattened(picture, scale), shape)
        t.append(time)
        group.append(name)
    notes += dict.fromkeys(note for clip in clips.values() for note in clip.notes)
    account = [
        *(entry for clip in clips.values() for entry in clip.left_out),
        *left_out(unread - len(clips), "sequence", "past data.max_objects"),
        *options.thinned(sum(header.frames for header in headers) - len(x)),
        # A video that was trimmed without being encoded again holds such frames.
        *left_out(len(x) - len(t), "frame", "stored in a video, but never shown"),
    ]
    return {
        "x": x[: len(t)],
        "t": np.array(t),
        "group": group,
        "split": [split_of[name] for name in group] if any(splits.values()) else None,
        "videos": all(file.suffix.lower() in VIDEO_ENDINGS for file in files.values()),
        "notes": notes + images.cropping(headers, shape),
        "left_out": merged(account),
    }


def _clips_in(file: Path, axes: str) -> list[_Clip]:
    if file.suffix.lower() in VIDEO_ENDINGS:
        return [_video(file)]
    clips = _stacks(file, axes) if tiff.is_tiff(file) else [_animation(file)]
    if clips[0].header.frames < 2:
        raise InputError(f"{file} is a single picture; give data.path the folder of frames")
    return clips


def _stacks(file: Path, axes: str) -> list[_Clip]:
    stacks = tiff.read_stacks(file, axes)
    held = stacks if len(stacks.sequences) > 1 else None

    def clip(place: int) -> _Clip:
        def frames(wanted: Container[int]) -> _Frames:
            # Read again, so that a folder's stacks are never all in memory at once.
            again = held or tiff.read_stacks(file, axes)
            for number, frame in enumerate(again.sequences[place]):
                if number in wanted:
                    yield number, tiff.shown(frame, again.page)

        first = tiff.shown(stacks.sequences[place][0], stacks.page).values
        images.check_channels(first.shape[2], file)
        deep, count = depth.is_deep(first.dtype), len(stacks.sequences[place])
        shown = (tiff.shown(frame, stacks.page).values for frame in stacks.sequences[place])
        extents = tuple(depth.extent(values, file) for values in shown) if deep else ()
        header = images.Header(first.shape[1::-1], first.shape[2] == 1, deep, count)
        notes = stacks.notes + [images.TWO_CHANNELS] * (first.shape[2] == 2)
        return _Clip(header, frames, notes, [] if place else stacks.left_out, extents)

    return list(map(clip, range(len(stacks.sequences))))


def _animation(file: Path) -> _Clip:
    def shown() -> Iterator[Image.Image]:
        with images.opened(file) as image:
            for frame in itertools.islice(ImageSequence.Iterator(image), posters, None):
                frame.load()  # WebP tells a frame's duration only then
                yield frame

    def frames(wanted: Container[int]) -> _Frames:
        return ((times[k], frame.copy()) for k, frame in enumerate(shown()) if k in wanted)

    with images.opened(file) as image:
        # An animated PNG may start with a picture for programs that cannot play it.
        size, posters = image.size, int(getattr(image, "default_image", False))
    facts = [
        (frame.info.get("duration") or 0, frame.mode in images.GREY_MODES) for frame in shown()
    ]
    delays, grey = zip(*facts, strict=True)
    if any(delays):
        times = np.cumsum([0, *(delay or _USUAL_MILLISECONDS for delay in delays)]) / 1000
        notes = ["frames with no delay last 0.1 s, as in a browser"] * (not all(delays[:-1]))
    else:
        times, notes = np.arange(len(delays)), ["the frames have no delays, so t counts them"]
    header = images.Header(size, all(grey), frames=len(delays))
    return _Clip(header, frames, notes, left_out(posters, "picture", "an animation's poster"))


@contextlib.contextmanager
def _opened_video(file: Path) -> Iterator[Any]:
    av = optional_import("av", extra="video")
    # A playlist under a video's name must not make FFmpeg open other files or addresses.
    allowed = {"format_whitelist": "mov,avi,matroska", "protocol_whitelist": "file"}
    try:
        with av.open(str(file.resolve()), container_options=allowed) as container:
            if not container.streams.video:
                raise InputError(f"{file} has no video in it")
            stream = container.streams.video[0]
            codec, aspect = stream.codec_context, stream.sample_aspect_ratio or 1
            limits.check_pixels((math.ceil(codec.width * max(aspect, 1)), codec.height), file)
            codec.thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise InputError(f"cannot read the video {file}: {error.strerror}") from error


def _displayed(frame: Any, aspect: float) -> Image.Image:
    """A frame as a player shows it: with square pixels, then mirrored and turned by its matrix."""
    picture = frame.to_image()
    if aspect != 1:
        size = (max(1, round(picture.width * aspect)), picture.height)
        picture = picture.resize(size, Image.Resampling.LANCZOS)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return picture
    # The point (x, y) is shown at (a x + c y, b x + d y), with y downwards.
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if a * d < b * c:
        picture, a, b = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -a, -b
    return picture.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)


def _video(file: Path) -> _Clip:
    def frames(wanted: Container[int]) -> Iterator[tuple[float, Image.Image]]:
        with _opened_video(file) as container:
            # AVI stores no presentation times, and FFmpeg's guesses at them can be out of order.
            timed = container.format.name != "avi"
            rate = container.streams.video[0].guessed_rate or 1
            for number, frame in enumerate(container.decode(video=0)):
                if number in wanted:
                    known = timed and frame.time is not None
                    yield (frame.time if known else float(number / rate)), _displayed(frame, aspect)

    with _opened_video(file) as container:
        aspect = container.streams.video[0].sample_aspect_ratio or 1
        others = left_out(len(container.streams.video) - 1, "video track", "after the first")
        count = sum(packet.size > 0 for packet in container.demux(video=0))
    first = next(frames({0}), None)
    if first is None:
        raise InputError(f"{file} has no frames")
    notes = [f"pixels of aspect {aspect} made square"] * (aspect != 1)
    return _Clip(images.Header(first[1].size, grey=False, frames=count), frames, notes, others)
