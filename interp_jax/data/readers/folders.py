"""A folder of frames: `obj3__45.png` names, or one folder a sequence with numbered files."""

import collections
import itertools
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from interp_jax.data.readers import clips, images, limits, tiff
from interp_jax.data.readers.account import LeftOut, in_words, left_out, listed
from interp_jax.data.readers.names import times_of_files
from interp_jax.data.readers.options import UNNAMED, Fields, ReadOptions
from interp_jax.data.readers.periods import turntable_period
from interp_jax.data.readers.times import Times, parse_times
from interp_jax.data.splits import SPLIT_NAMES
from interp_jax.errors import InputError

# The default name of the picture that `inspect_data` writes, which may land among the frames.
CONTACT_SHEET = "contact_sheet.png"

_OBJECT_AND_T = re.compile(r"(?P<group>.+)__(?P<t>[-+]?\d+(\.\d+)?)")
_SPLIT_FOLDERS = SPLIT_NAMES | {"training": "train", "testing": "test"}
_PICTURE_FOLDER = re.compile(r"(?i)(jpeg|rgb)?_?(images?|imgs?|rgb|frames|colou?r|photos)")
_ANNOTATION_FOLDER = re.compile(
    r"(?i)(.*[-_ ])?(masks?|labels?|annotations?|segs?|segmentations?|depths?|normals?|flows?|gt|"
    r"ground_?truth|alphas?|mattes?|thumbs|thumbnails?|previews?)([-_ ](maps?|masks?))?"
)
# Pictures and videos that no reader here opens. To pass them over would be to lose frames.
_UNREAD = re.compile(
    r"\.(cr[23]|nef|arw|dng|orf|raf|rw2|jxl|jp2|exr|hdr|tga|dcm|czi|nd2|lif|lsm|fits?|"
    r"mpe?g|wmv|flv|m2?ts|3gp|ogv)"
)

_Folders = dict[Path, list[Path]]  # each folder's images and videos


def read_folder(folder: Path, options: ReadOptions) -> Fields:
    """Every still image at any depth or, if there is none, every video, animation and stack."""
    seen, account = _walk(folder)
    filled = {parent: files for parent, files in seen.items() if files}
    if not filled:
        found = "".join(f"; {words}" for words in in_words(account))
        raise InputError(
            f"{folder} holds no images or videos; expected files such as chair/frame1.jpg or "
            f"obj3__45.png{found}"
        )
    watched = {"watched": [*seen, *_flat(filled)], "source": folder.resolve().name}
    annotations = _annotation_folders(set(filled), folder)
    reason = f"in folders named {listed(sorted(set(annotations.values())))}"
    account += left_out(sum(len(filled.pop(parent)) for parent in annotations), "file", reason)
    stills, moving = ({}, _flat(filled)) if options.axes else _stills_and_clips(filled)
    places = _places(set(stills) or {file.parent for file in moving}, folder)
    if stills:
        fields = _read_stills(stills, places, options)
        account += left_out(len(moving), "video", "beside still pictures")
    else:
        named = {file.relative_to(folder).as_posix(): file for file in moving}
        splits = {file: places[file.parent][1] for file in moving}
        fields = clips.read_clips(named, options, splits)
    return fields | watched | {"left_out": account + fields["left_out"]}


def _flat(folders: _Folders) -> list[Path]:
    return [file for files in folders.values() for file in files]


def _read_stills(
    folders: _Folders, places: dict[Path, tuple[Path, str | None]], options: ReadOptions
) -> Fields:
    files = _flat(folders)
    paths, splits = zip(*(places[folder] for folder in folders), strict=True)
    folder_of = np.repeat(range(len(folders)), list(map(len, folders.values())))
    named = any(_OBJECT_AND_T.fullmatch(file.stem) for file in files)
    if named:
        objects, times = _by_name(files, options.time_format)
        order = np.arange(len(files))
        group = np.array(
            [(paths[k] / o).as_posix() for k, o in zip(folder_of, objects, strict=True)]
        )
    else:
        times = times_of_files(list(folders.values()), options.time_format)
        order = np.lexsort((times.values, folder_of))
        group = np.array([path.as_posix() for path in paths])[folder_of]  # the root's is UNNAMED
    kept = order[options.kept(times.values[order], group[order])]
    fields = images.read_files([files[i] for i in kept], options.image_size, options.pixel_range)
    fields |= {"t": times.values[kept], "group": group[kept]}
    if named and options.period is None and times.unit is None:
        fields["period"] = turntable_period(times.values, fields["x"], fields["t"], fields["group"])
    return fields | {
        "split": [splits[k] for k in folder_of[kept]] if splits[0] else None,
        "time_unit": times.time_unit,
        "notes": [*times.notes, *fields["notes"]],
        "left_out": options.thinned(len(files) - len(kept)),
    }


def _walk(root: Path) -> tuple[_Folders, LeftOut]:
    """Every folder looked in, and an account of what is no image or video."""

    def visible(names: list[str]) -> list[str]:
        return sorted(n for n in names if not n.startswith((".", "__MACOSX", CONTACT_SHEET)))

    def fail(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    folders: _Folders = {}
    first_route: dict[Path, Path] = {}
    others: collections.Counter[str] = collections.Counter()
    hidden = links = total = 0
    endings = (*images.ENDINGS, *clips.VIDEO_ENDINGS)
    for parent, children, names in os.walk(root, onerror=fail, followlinks=True):
        folder = Path(parent)
        if first_route.setdefault(folder.resolve(), folder) != folder:
            links += 1
            children.clear()
            continue
        hidden += len(children) + len(names)
        children[:], names = visible(children), visible(names)
        hidden -= len(children) + len(names)
        read = [folder / name for name in names if name.lower().endswith(endings)]
        rest = [folder / name for name in names if not name.lower().endswith(endings)]
        _refuse_unread(rest, read)
        others.update(file.suffix.lower() or "no ending" for file in rest)
        folders[folder], total = read, total + len(read)
        limits.check_items(total, root)
    account = [
        *left_out(others.total(), "file", f"no image or video: {listed(sorted(others))}"),
        *left_out(hidden, "file", "hidden, or a contact sheet"),
        *left_out(links, "link", "to a folder already read"),
    ]
    return folders, account


def _refuse_unread(others: list[Path], read: list[Path]) -> None:
    """A camera's raw file is no loss if its JPEG lies beside it."""
    unread = [file for file in others if _UNREAD.fullmatch(file.suffix.lower())]
    stems = {file.stem for file in read} if unread else set()
    if lost := [file for file in unread if file.stem not in stems]:
        raise InputError(
            f"{lost[0]} is a picture or a video in a format that is not read ({lost[0].suffix}); "
            "convert it to PNG, TIFF or MP4, or move it away"
        )


def _annotation_folders(folders: set[Path], root: Path) -> dict[Path, str]:
    """The folders of masks, depth maps and the like, each with the name that shows it to be one."""
    inside = {folder: folder.relative_to(root).parts for folder in folders}
    with_pictures = {
        parts[:depth]
        for parts in inside.values()
        for depth in range(len(parts) + 1)
        if depth == len(parts) or _PICTURE_FOLDER.fullmatch(parts[depth])
    }
    marked = {
        folder: (parts[:depth], name)
        for folder, parts in sorted(inside.items())
        for depth, name in enumerate(parts)
        if _ANNOTATION_FOLDER.fullmatch(name)
    }
    if len(marked) == len(folders):  # the user wants the masks themselves
        return {}
    for folder, (parent, name) in marked.items():
        if parent not in with_pictures:
            raise InputError(
                f"{folder} could hold an object or, by the name {name!r}, notes on other pictures; "
                "rename it if it is an object, and otherwise give data.path the pictures' folder"
            )
    return {folder: name for folder, (_, name) in marked.items()}


def _stills_and_clips(folders: _Folders) -> tuple[_Folders, list[Path]]:
    stills: _Folders = {}
    moving: list[Path] = []
    for folder, files in folders.items():
        for ending, (first, *rest) in itertools.groupby(files, lambda file: file.suffix.lower()):
            # Few PNGs move. Should a later one do so, it is refused when its header is read.
            may_move = ending not in (".png", ".jpg", ".jpeg") or clips.is_clip(first)
            for file in (first, *rest):
                moves = may_move and clips.is_clip(file)
                (moving if moves else stills.setdefault(folder, [])).append(file)
    pictures = _flat(stills)
    if pictures and (len(moving) > len(pictures) or any(map(tiff.is_tiff, moving))):
        raise InputError(
            f"{moving[0]} holds many frames and {pictures[0]} only one, so it is unclear which "
            "kind of file is the data; move the others away"
        )
    return stills, moving


def _places(folders: set[Path], root: Path) -> dict[Path, tuple[Path, str | None]]:
    """Each folder's path without any train/ or test/ in it, and the split which that names."""

    def named(pattern: str) -> dict[Path, tuple[Path, str | None]]:
        places = {}
        for folder in sorted(folders):
            path = folder.relative_to(root).as_posix()
            match = re.search(pattern, path, re.IGNORECASE)
            rest = path[: match.start()] + path[match.end() :] if match else path
            parts = (part.strip("-_ ") if match else part for part in rest.split("/"))
            places[folder] = Path(UNNAMED, *parts), match and _SPLIT_FOLDERS[match[1].lower()]
        return places

    # A word within a name, as in test_images, counts only if it sorts every folder: else it may
    # be a test tube, or a toy train.
    words = "|".join(_SPLIT_FOLDERS)
    places = named(rf"(?<![^-_ /])({words})(?:[-_ ]?(?:set|data|images))?(?![^-_ /])")
    found = {split for _, split in places.values()}
    if None in found or "train" not in found:
        places = named(rf"(?<![^/])({words})(?![^/])")
        found = {split for _, split in places.values()}
    if len(found) == 1 or found == {"train", None}:
        return {folder: (folder.relative_to(root), None) for folder in folders}
    if None in found:
        one, other = (next(f for f in places if bool(places[f][1]) == has) for has in (True, False))
        raise InputError(
            f"{one} is named for a split, but {other} is in none; put every picture under train/, "
            "validation/ or test/, or rename the folder"
        )
    return places


def _by_name(files: list[Path], time_format: str) -> tuple[list[str], Times]:
    objects, numbers = [], []
    for file in files:
        match = _OBJECT_AND_T.fullmatch(file.stem)
        if match is None:
            raise InputError(f"{file} is not named <object>__<number>, like obj3__45.png")
        objects.append(match["group"])
        numbers.append(match["t"])
    index = pd.Index(list(map(str, files)), dtype=object)
    return objects, parse_times(pd.Series(numbers, index, dtype=object), time_format)
