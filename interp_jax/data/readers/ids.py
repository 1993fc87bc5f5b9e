"""Ids of nodes, users and items, of which one table may hold several spellings."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped

from interp_jax.data.readers.table_layout import SPREADSHEET_ERROR
from interp_jax.errors import InputError

_WHOLE = r"-?\d+"
_FLOAT = r"-?\d+[.,]0+|-?\d([.,]\d+)?[eE]\+?\d\d?"
_NO_NUMBER = r"(?i)nan|n/?a|null|none|-?inf(inity)?"


def numbered(
    ids: pd.Series, id_case: str, path: Path
) -> tuple[Int[np.ndarray, " rows"], list[str]]:
    """Each row's number and each number's id, in sorted order, so that the rows' plays no part."""
    spelling, spellings = pd.factorize(ids)
    number, merged = one_spelling(np.asarray(spellings), id_case, path)
    names, rank = np.unique(merged, return_inverse=True)
    return rank[number][spelling], list(map(str, names))


def one_spelling(
    ids: Shaped[np.ndarray, " ids"], id_case: str, path: Path
) -> tuple[Int[np.ndarray, " ids"], Shaped[np.ndarray, " merged"]]:
    """Merges ids that are one number, or the same letters in another Unicode form or case.

    It returns each id's new number, and the merged ids.
    """
    if ids.dtype.kind == "i":
        return np.arange(len(ids)), ids
    names = pd.Series(ids).str.normalize("NFKC")
    _refuse_missing(names, path)
    return merged_cases(_without_floats(names, path), id_case, path)


def merged_cases(
    names: pd.Series, id_case: str, path: object
) -> tuple[Int[np.ndarray, " ids"], Shaped[np.ndarray, " merged"]]:
    """The last step of `one_spelling`, which follows `data.id_case`."""
    folded = names.str.casefold()
    clashes = names.groupby(folded).transform("nunique") > 1 if id_case == "ask" else folded.isna()
    if clashes.any():
        first, second, *_ = names[folded == folded[clashes.idxmax()]].unique()
        raise InputError(
            f"{path} has both {first!r} and {second!r}; set data.id_case to ignore if those are "
            "one id, or to keep if they are two"
        )
    number, merged = pd.factorize(folded if id_case == "ignore" else names)
    return number, np.asarray(merged)


def _refuse_missing(names: pd.Series, path: Path) -> None:
    """NA and NaN stand for a missing id among numbers. Among words they may be names."""
    missing, blank = (names.str.fullmatch(pattern) for pattern in (SPREADSHEET_ERROR, _NO_NUMBER))
    if blank.any() and names[~blank].str.fullmatch(f"{_WHOLE}|{_FLOAT}").all():
        missing |= blank
    if missing.any():
        raise InputError(f"{path} has {names[missing].iloc[0]!r} for an id; remove those rows")


def _without_floats(names: pd.Series, path: Path) -> pd.Series:
    """Among whole numbers, 7.0 and 7E+00 are 7. Among other ids they may be versions or hashes."""
    floats = names.str.fullmatch(_FLOAT)
    if not floats.any() or not names[~floats].str.fullmatch(_WHOLE).all():
        return names
    values = names[floats].str.replace(",", ".").map(Decimal)
    for name, value in zip(names[floats], values, strict=True):
        # R writes 100000 as 1e+05; a spreadsheet cuts 123456789012 to 1.23457E+11.
        _, digits, exponent = value.as_tuple()
        if len(digits) > 1 and exponent > 0:
            raise InputError(f"{path} has the id {name}, which has lost digits; save ids as text")
    if any(value != int(value) for value in values):
        return names
    whole = names.mask(floats, values.map(lambda value: str(int(value))))
    return whole if whole.nunique() < names.nunique() else names
