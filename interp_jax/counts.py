"""Sparse counts as they cross every interface: documents by words, or users by items."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import scipy.sparse
from jaxtyping import Float, Int

from interp_jax.bundles import bundled
from interp_jax.errors import InputError
from interp_jax.pixels import AnyArray

MAX_SIDE, MAX_ENTRIES = 10**6, 5 * 10**7
_BUNDLE = 32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Counts:
    """Each row's entries, in bundles of equal length that are padded with zero counts.

    It is a pytree, and outside jit is indexed by row like an array. Build it with `Counts.of`.
    """

    columns: Int[AnyArray, "bundles length"]
    values: Float[AnyArray, "bundles length"]
    owners: Int[AnyArray, " bundles"]  # sorted
    rows: int = dataclasses.field(metadata={"static": True})
    names: tuple[str, ...] = dataclasses.field(metadata={"static": True}, repr=False)
    # A choice of rows has none, so that every batch of one size shares a compiled program.
    row_names: tuple[str, ...] = dataclasses.field(
        default=(), metadata={"static": True}, repr=False
    )

    @classmethod
    def of(
        cls, matrix: Any, names: Sequence[str] | None = None, row_names: Sequence[str] = ()
    ) -> "Counts":
        """Checks a matrix of counts, and builds the bundles.

        Args:
            matrix: a dense or SciPy sparse matrix of whole numbers.
            names: the names of its columns, such as words or items.
            row_names: the names of its rows, such as documents or users, if they have any.

        Example:
            >>> Counts.of([[0, 2], [1, 0]], ["tea", "jam"]).shape
            (2, 2)
        """
        if np.ndim(matrix) != 2:
            raise InputError(f"counts must be a matrix, not of shape {np.shape(matrix)}")
        check_size(np.shape(matrix)[0], np.shape(matrix)[1], 0)
        matrix = scipy.sparse.csr_array(matrix, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        (rows, width), values = matrix.shape, matrix.data
        check_size(rows, width, len(values))
        if (wrong := ~np.isfinite(values) | (values < 0) | (values != np.rint(values))).any():
            raise InputError(f"counts must be whole numbers from 0 up, not {values[wrong][0]:g}")
        names = tuple(map(str, range(width) if names is None else names))
        if len(names) != width:
            raise InputError(f"there are {len(names):,} names for {width:,} columns of counts")
        if len(row_names) not in (0, rows):
            raise InputError(f"there are {len(row_names):,} names for {rows:,} rows of counts")
        lengths = np.diff(matrix.indptr)
        columns, owners = bundled(matrix.indices.astype(np.int32), lengths, _BUNDLE, least=1)
        padded, _ = bundled(values, lengths, _BUNDLE, least=1)
        return cls(columns, padded, owners, rows, names, tuple(map(str, row_names)))

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: Any) -> "Counts":
        return Counts.of(self.to_scipy()[index], self.names)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.names)

    def to_scipy(self) -> scipy.sparse.csr_array:
        values, columns, owners = map(np.asarray, (self.values, self.columns, self.owners))
        bundle, place = np.nonzero(values)
        entries = (values[bundle, place], (owners[bundle], columns[bundle, place]))
        return scipy.sparse.csr_array(entries, self.shape)


def check_size(rows: int, columns: int, entries: int) -> None:
    if not 1 <= min(rows, columns) <= max(rows, columns) <= MAX_SIDE or entries > MAX_ENTRIES:
        raise InputError(
            f"counts may have 1 to {MAX_SIDE:,} rows and columns, and {MAX_ENTRIES:,} that are not "
            f"zero; these are {rows:,} by {columns:,}" + f", with {entries:,}" * bool(entries)
        )
