"""What some data was read as: a table of its objects, and a contact sheet."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont, ImageOps

from interp_jax.data.description import describe, t_labels
from interp_jax.data.readers.account import in_words
from interp_jax.data.readers.images import as_picture
from interp_jax.data.readers.options import evenly, natural_order
from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import SPLITS, members_by_group

_OBJECTS, _VIEWS = 12, 10
_TILE, _LINE, _GAP = 104, 16, 6
_COLOURS = dict(zip(SPLITS, ("#596273", "#b36b00", "#0b62c4"), strict=True))


def _examples(data: Sequences) -> dict[str, np.ndarray]:
    """Some objects from first to last, each with its items in order of t."""
    objects = sorted(members_by_group(data.group), key=lambda pair: natural_order(pair[0]))
    chosen = (objects[i] for i in evenly(len(objects), _OBJECTS))
    return {
        _printable(name): items if data.known_t is None else items[np.argsort(data.t[items])]
        for name, items in chosen
    }


def _printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()


def _t_columns(t: np.ndarray, summary: dict[str, Any]) -> dict[str, object]:
    ends = t[[0, -1]]
    first, last = t_labels(ends, summary) if summary["time_unit"] else map("{:.10g}".format, ends)
    return {"t from": first, "t to": last, "repeated t": len(t) - len(np.unique(t))}


def overview(data: Sequences) -> str:
    summary = data.summary()
    rows = [
        {
            "object": name,
            "items": len(items),
            **({} if data.known_t is None else _t_columns(data.t[items], summary)),
            **{split: int((data.split[items] == split).sum()) for split in SPLITS},
        }
        for name, items in _examples(data).items()
    ]
    others = summary["groups"] - len(rows)
    table = pd.DataFrame(rows).to_string(index=False) + f"\nand {others:,} more" * bool(others)
    account = [f"- {line}" for line in (*data.notes, *in_words(data.left_out))]
    lines = [describe(summary | {"notes": [], "left_out": []}), *account]
    return "\n".join(textwrap.fill(_printable(line), 100) for line in lines) + f"\n\n{table}"


def contact_sheet(data: Sequences) -> Image.Image:
    """A row an object, in order of t. Under each image are its t and its split."""
    examples, summary = _examples(data), data.summary()
    title = textwrap.wrap(_printable(describe(summary)), 160)
    row_height, top = _TILE + 3 * _LINE + _GAP, _GAP + _LINE * len(title) + _GAP
    size = (_GAP + _VIEWS * (_TILE + _GAP), top + row_height * len(examples))
    sheet = Image.new("RGB", size, "#eef0f4")
    draw = ImageDraw.Draw(sheet)
    # Pillow's own font has no accents, Greek or Cyrillic.
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 10)
    for number, line in enumerate(title):
        draw.text((_GAP, _GAP + number * _LINE), line, "black", font)
    for row, (name, items) in enumerate(examples.items()):
        y = top + row * row_height
        draw.text((_GAP, y), name, "black", font)
        shown = items[evenly(len(items), _VIEWS)]
        labels = [""] * len(shown) if data.known_t is None else t_labels(data.t[shown], summary)
        for place, item in enumerate(shown):
            x, split = _GAP + place * (_TILE + _GAP), data.split[item]
            tile = ImageOps.contain(as_picture(data.x[item]), (_TILE, _TILE), Image.Resampling.BOX)
            sheet.paste(tile, (x, y + _LINE))
            caption = f"{labels[place]}\n{split}".strip()
            draw.text((x, y + _LINE + _TILE), caption, _COLOURS[split], font)
    return sheet
