"""Small pictures whose brightness says which one they are, and the ways people store them."""

import gzip
import json

import numpy as np
from PIL import Image


def save(path, level=0, size=(8, 6), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (level,) * 3).save(path, **options)
    return path


def items(data):
    """(group, t, brightness) of every item, sorted."""
    levels = np.rint(data.x.mean((1, 2, 3))).astype(int)
    return sorted(zip(data.group.tolist(), data.t.tolist(), levels.tolist(), strict=True))


def co3d_tree(root, version=2, sequences=("10_1_1", "9_1_1"), frames=20, black=()):
    """Frame number n has brightness 40 + 4 n, and is stored in a file with another number."""
    category, records = root / "chair", []
    for name in sequences:
        for number in range(frames):
            # Only version 1 changes the size within a sequence.
            size = (24, 32) if version == 1 and number % 2 else (40, 24)
            image = f"chair/{name}/images/frame{frames - number:06}.jpg"
            mask = image.replace("images", "masks").replace(".jpg", ".png")
            save(root / image, 0 if (name, number) in black else 40 + 4 * number, size)
            save(root / mask, 255, size)
            records.append(
                {
                    "sequence_name": name,
                    "frame_number": number,
                    "frame_timestamp": number / 7,
                    "image": {"path": image, "size": size[::-1]},
                    "mask": {"path": mask, "mass": size[0] * size[1]},
                    "viewpoint": None,
                }
            )
    annotate(root, records[::-1])
    lists = category / (
        "set_lists.json" if version == 1 else "set_lists/set_lists_fewview_dev.json"
    )
    lists.parent.mkdir(exist_ok=True)
    lists.write_text("{}")
    return records


def annotate(root, records):
    (root / "chair/frame_annotations.jgz").write_bytes(gzip.compress(json.dumps(records).encode()))
