"""A prepared tensorflow-datasets data set, read without TensorFlow and without the network."""

import functools
import struct
from collections.abc import Iterator
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from interp_jax.data.readers import images, limits
from interp_jax.data.readers.account import left_out, listed
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.splits import SPLIT_NAMES
from interp_jax.errors import InputError, optional_import
from interp_jax.pixels import checked_images

_INFO = "dataset_info.json"


def prepared_folders(path: Path) -> list[Path]:
    """TFDS keeps a data set in <name>/<version> or <name>/<config>/<version>."""
    found = (file for depth in range(4) for file in path.glob("*/" * depth + "features.json"))
    return sorted(file.parent for file in found if (file.parent / _INFO).is_file())


def read_tfds(path: Path, options: ReadOptions) -> Fields:
    """An example is one image with its t, or a whole sequence of images."""
    folder, *others = prepared_folders(path)
    if others:
        raise InputError(f"{path} holds several data sets; give one, such as {folder}")
    tfds = optional_import("tensorflow_datasets", extra="tfds")
    try:
        builder = tfds.builder_from_directory(folder)
    except Exception as error:  # from JSON, protobuf or TFDS itself
        raise InputError(f"cannot read {folder} as a TFDS data set: {error}") from error
    info = builder.info
    limits.check_items(info.splits.total_num_examples, folder)
    specs = tfds.core.utils.flatten_nest_dict(info.features.get_serialized_info())
    keys = _keys(options.columns, specs, folder)
    parser = tfds.core.example_parser.ExampleParserNp({key: specs[key] for key in keys if key})
    features = {
        key: functools.reduce(getitem, key.split("/"), info.features) for key in keys if key
    }
    # Tensors may be packed as bytes. Images stay encoded until it is known which are kept.
    tensors = {key: f for key, f in features.items() if type(f) is tfds.features.Tensor}

    def rows() -> Iterator[tuple[Any, ...]]:
        for split in info.splits:
            for number, record in enumerate(_records(builder, split)):
                example = parser.parse_example(record)
                example |= {key: f.decode_example_np(example[key]) for key, f in tensors.items()}
                for row in _rows(example, keys, f"{split}/{number}"):
                    yield *row, split

    # Two passes, so that only the images that are kept are ever held.
    labels = []
    for _, *label in rows():
        labels.append(label)
        limits.check_items(len(labels), folder)
    if not labels:
        raise InputError(f"{folder} holds no examples")
    t, group, split = map(np.array, zip(*labels, strict=True))
    kept = options.kept(t, group)
    wanted, encoded, size = set(kept.tolist()), [], 0
    for image in (row[0] for number, row in enumerate(rows()) if number in wanted):
        encoded.append(image)
        size += len(image) if isinstance(image, bytes) else image.nbytes
        limits.check_bytes(size, "the stored images", "set data.max_views or data.max_objects")

    about = info.metadata or {}
    own_split = "test" in info.splits and len(info.splits) > 1 and set(split) <= set(SPLIT_NAMES)
    if "test" in info.splits and len(info.splits) > 1 and not own_split:
        raise InputError(
            f"{folder} has the splits {listed(info.splits)}; to pool them would train on its test "
            "split, so prepare it with only train, validation and test"
        )
    unused = sorted(set(specs) - set(keys))
    return _decoded(encoded, keys[0], options) | {
        "left_out": left_out(len(unused), "feature", f"not used: {listed(unused)}")
        + options.thinned(len(t) - len(kept)),
        "t": t[kept],
        "group": group[kept],
        "split": [SPLIT_NAMES[name] for name in split[kept]] if own_split else None,
        "period": about.get("period"),
        "source": about.get("source", f"TFDS {info.full_name}"),
        "stand_in": about.get("stand_in", False),
        "watched": [folder, *folder.iterdir()],
    }


def _keys(chosen: tuple[str | int, ...], specs: dict[str, Any], folder: Path) -> tuple[str, ...]:
    """The features of the image, t and the group. "" stands for one that is not needed."""
    given = list(map(str, chosen)) or ["image", *(k if k in specs else "" for k in ("t", "group"))]
    image, t, group = (*given, "", "")[:3]
    # Encoded images have no axes, and arrays three; a sequence has one more.
    if len(given) > 3 or {image, t, group} - {*specs, ""}:
        problem = f"does not have the features {', '.join(filter(None, given))}"
    elif not t and len(specs[image].shape) not in (1, 4):
        problem = "needs a feature to be t"
    else:
        return image, t, group
    raise InputError(
        f"{folder} {problem}; set data.columns to its image, t and any group, from "
        + ", ".join(sorted(specs))
    )


def _rows(example: dict[str, Any], keys: tuple[str, ...], name: str) -> Iterator[tuple[Any, ...]]:
    """The image, t and group of each frame in an example."""
    image, t, group = example[keys[0]], example.get(keys[1]), example.get(keys[2], "")
    is_sequence = not isinstance(image, bytes) and np.ndim(image) in (1, 4)
    frames: Any = image if is_sequence else [image]
    times = np.arange(len(frames)) if t is None else np.ravel(t)
    if times.dtype.kind not in "iuf" or len(times) != len(frames):
        raise InputError(f"the feature {keys[1]!r} must hold one number for each image, to be t")
    if np.ndim(group):
        raise InputError(f"the feature {keys[2]!r} must be one name or number, to be the group")
    if not keys[2]:
        group = name if is_sequence else "all"
    group = group.decode(errors="replace") if isinstance(group, bytes) else str(group)
    return ((frame, time, group) for frame, time in zip(frames, times, strict=True))


def _decoded(encoded: list[Any], key: str, options: ReadOptions) -> Fields:
    if isinstance(encoded[0], bytes):
        return images.read_files(encoded, options.image_size, options.pixel_range)
    arrays = [
        checked_images(np.asarray(image)[None], f"the feature {key!r}")[0] for image in encoded
    ]
    headers = (images.Header(array.shape[1::-1], array.shape[2] == 1) for array in arrays)
    shape = images.common_shape(headers, options.image_size)
    return {"x": images.decode_all(lambda i: images.as_picture(arrays[i]), len(arrays), shape)}


def _records(builder: Any, split: str) -> Iterator[bytes]:
    """The serialised examples. TFDS itself reads its default format only through TensorFlow."""
    try:
        if builder.info.file_format is None or builder.info.file_format.value == "tfrecord":
            for shard in builder.info.splits[split].filepaths:
                yield from _tfrecords(Path(shard))
        else:
            raw = optional_import("tensorflow_datasets", "tfds").decode.DeserializeMethod.RAW_BYTES
            yield from builder.as_data_source(split, deserialize_method=raw)
    except (OSError, RuntimeError, ValueError, struct.error) as error:
        raise InputError(f"cannot read the {split} split of {builder.data_dir}: {error}") from error


def _tfrecords(shard: Path) -> Iterator[bytes]:
    """A record is its length, a checksum, its bytes and another checksum."""
    end = shard.stat().st_size
    with shard.open("rb") as file:
        while head := file.read(12):
            length, _ = struct.unpack("<QI", head)
            if file.tell() + length + 4 > end:
                raise InputError(f"{shard.name} is cut short")
            yield file.read(length + 4)[:-4]
