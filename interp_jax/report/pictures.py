"""Rows of pictures: as strips for a page, as one figure for a paper, and as an animation."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from interp_jax.data.readers.images import as_picture
from interp_jax.pixels import ByteImages
from interp_jax.report.charts import data_uri, plain

# In inches.
_SHEET_WIDTH, _TALLEST, _LETTER = 5.6, 9.0, 0.075


class Grid(NamedTuple):
    """Named rows of pictures, with a label over each column if `columns` has any."""

    title: str
    rows: Mapping[str, ByteImages]
    columns: Sequence[str] = ()
    note: str = ""

    def strips(self) -> dict[str, str]:
        """Each row's pictures side by side, as a data URI."""
        return {
            name: _uri(as_picture(np.hstack(list(row))), "png") for name, row in self.rows.items()
        }

    def figure(self) -> Figure:
        sheet = np.vstack([np.hstack(list(row)) for row in self.rows.values()])
        count, height, width, _ = next(iter(self.rows.values())).shape
        inches = min(_SHEET_WIDTH / sheet.shape[1], _TALLEST / sheet.shape[0])
        wide, tall = inches * sheet.shape[1], inches * sheet.shape[0]
        left = 0.2 + _LETTER * max(map(len, self.rows))
        size = np.array([left + wide + 0.1, tall + 0.6])
        figure = Figure(tuple(size))
        axes = figure.add_axes(tuple(np.array([left, 0.05, wide, tall]) / np.tile(size, 2)))
        axes.imshow(np.broadcast_to(sheet, (*sheet.shape[:2], 3)), interpolation="none")
        axes.set_xticks((np.arange(count) + 0.5)[: len(self.columns)] * width, self.columns)
        axes.set_yticks((np.arange(len(self.rows)) + 0.5) * height, list(map(plain, self.rows)))
        axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8)
        axes.set_title(plain(self.title), fontsize=9)
        axes.spines[:].set_visible(False)
        return figure


def animation(paths: Sequence[Mapping[str, ByteImages]], frames: int = 24) -> str:
    """A row a path and a column a method, going there and back, as a data URI."""
    rows = (np.concatenate(list(own.values()), axis=2) for own in paths)
    movie = np.concatenate(
        [r[np.linspace(0, len(r) - 1, frames).round().astype(int)] for r in rows], 1
    )
    first, *rest = map(as_picture, [*movie, *movie[-2:0:-1]])
    options = {"duration": 90, "loop": 0, "quality": 85, "method": 0}
    return _uri(first, "webp", save_all=True, append_images=rest, **options)


def _uri(picture: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return data_uri(buffer.getvalue(), kind)
