"""A folder of frames: `obj3__45.png` names, or one folder a sequence with numbered files."""

import collections
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from interp_jax.data.readers import clips, limits
from interp_jax.data.readers.images import ENDINGS, read_images
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.errors import InputError

# The default name of the picture that `inspect_data` writes, which may land among the frames.
CONTACT_SHEET = "contact_sheet.png"

_OBJECT_AND_T = re.compile(r"(?P<group>.+)__(?P<t>[-+]?\d+(\.\d+)?)")
# In frame-3 the hyphen is no minus sign; in -3, t_-3 and t=-3 it is.
_NUMBER = re.compile(r"(?:(?<![^_=])-)?\d+(?:\.\d+)?")
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)(\d*))?(?!\d)"
)
_OR_A_TABLE = "rename them, or list them in a table of file, t and group"


def read_folder(folder: Path, options: ReadOptions) -> Fields:
    """Every still image at any depth or, if there is none, every video and animation."""
    folders, files = _walk(folder)
    moving = {file for file in files if clips.is_clip(file)}
    stills = [file for file in files if file not in moving]
    if not files:
        raise InputError(
            f"{folder} holds no images or videos; expected files such as chair/frame1.jpg or "
            "obj3__45.png"
        )
    watched = {"watched": [*folders, *files]}
    name = folder.resolve().name
    if not stills:
        names = [file.relative_to(folder).as_posix() for file in files]
        return clips.read_clips(dict(zip(names, files, strict=True)), name, options) | watched

    named = any(_OBJECT_AND_T.fullmatch(file.stem) for file in stills)
    stills, t, group = (_by_name if named else _by_folder)(stills, folder)
    kept = options.kept(t, group)
    return watched | {
        "x": read_images([stills[i] for i in kept], options.image_size),
        "t": t[kept],
        "group": np.array(group)[kept],
        "period": 360.0 if named and goes_round(t) else None,
        "source": name + (f" (videos passed over: {len(moving)})" if moving else ""),
    }


def goes_round(t: Float[np.ndarray, " items"]) -> bool:
    """Whether these are degrees of a full turn: the step from last to first is like the others."""
    angles = np.unique(t)
    extent = angles[-1] - angles[0]
    if not (angles[0] >= -180 and angles[-1] <= 360 and 180 < extent <= 360):
        return False
    return bool(360 - extent <= 1.5 * np.diff(angles).max())


def _walk(root: Path) -> tuple[list[Path], list[Path]]:
    """The folders looked in, and the images and videos in them. Hidden ones are passed over."""

    def visible(names: list[str]) -> list[str]:
        return sorted(n for n in names if not n.startswith((".", "__MACOSX", CONTACT_SHEET)))

    def fail(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    folders: dict[Path, Path] = {}
    files: list[Path] = []
    endings = (*ENDINGS, *clips.VIDEO_ENDINGS)
    for parent, children, names in os.walk(root, onerror=fail, followlinks=True):
        folder = Path(parent)
        if folders.setdefault(folder.resolve(), folder) != folder:  # a link to one already read
            children.clear()
            continue
        children[:] = visible(children)
        files += [folder / name for name in visible(names) if name.lower().endswith(endings)]
        limits.check_items(len(files), root)
    return list(folders.values()), files


_Labelled = tuple[list[Path], Float[np.ndarray, " items"], list[str]]


def _by_name(files: list[Path], root: Path) -> _Labelled:
    t, group = [], []
    for file in files:
        match = _OBJECT_AND_T.fullmatch(file.stem)
        if match is None:
            raise InputError(f"{file} is not named <object>__<number>, like obj3__45.png")
        t.append(float(match["t"]))
        group.append((file.parent.relative_to(root) / match["group"]).as_posix())
    return files, np.array(t), group


def _by_folder(files: list[Path], root: Path) -> _Labelled:
    sequences = collections.defaultdict(list)
    for file in files:
        sequences[file.parent].append(file)
    ordered, t, group = [], [], []
    for folder, frames in sequences.items():
        times = _dates(frames) or _frame_numbers(frames)
        first_at: dict[float, Path] = {}
        for time, file in sorted(zip(times, frames, strict=True)):
            if first_at.setdefault(time, file) != file:
                raise InputError(
                    f"{first_at[time]} and {file.name} have the same number, but a folder is one "
                    f"sequence; {_OR_A_TABLE}"
                )
            ordered.append(file)
            t.append(time)
        name = root.resolve().name if folder == root else folder.relative_to(root).as_posix()
        group += [name] * len(frames)
    return ordered, np.array(t), group


def _dates(frames: list[Path]) -> list[float]:
    """Days since 1970, if each name holds a date of its own, as IMG_20240131_120000 does."""
    matches = [match for file in frames if (match := _DATE.search(file.stem))]
    parts = [match.groups("00") for match in matches]
    texts = [f"{y}-{mo}-{d}T{h}:{mi}:{s}.{rest[:6]}0" for y, _, mo, d, h, mi, s, rest in parts]
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce")
    if dates.nunique() < len(frames):
        return []
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


def _frame_numbers(frames: list[Path]) -> list[float]:
    """The one number in the names that changes: the 7 of cam2_frame7_1080p."""
    numbers = [[float(text) for text in _NUMBER.findall(file.stem)] for file in frames]
    if [] in numbers:
        raise InputError(
            f"{frames[numbers.index([])]} has no frame number in its name; move it away, or give "
            "data.path a table of file, t and group"
        )
    # Lined up from the end, since a prefix is the likelier to differ.
    places = list(zip(*map(reversed, numbers), strict=False))
    changing = [place for place in places if len(set(place)) > 1]
    if len(changing) > 1:
        raise InputError(
            f"more than one number changes from {frames[0]} to {frames[-1].name}, so t is unclear; "
            f"{_OR_A_TABLE}"
        )
    return list((changing or places)[0])
