"""Categories typed in several ways, such as US, us and U.S."""

import re
import unicodedata
from collections.abc import Sequence

import polars as pl

from mmlfit.core.text import listed, note, quoted

_RARE = 0.2  # A spelling this much rarer than its like is taken for a slip of the keyboard.


def usual_spellings(labels: pl.Series) -> list[str | None]:
    """The labels, commonest first, less those that are a rare way to write a common one.

    Spellings that are both common stay apart: the genotypes AA and aa differ.
    """
    counts = labels.alias("label").value_counts()
    counts = counts.sort(["count", "label"], descending=[True, False])
    commonest: dict[str | None, int] = {}
    return [
        label
        for label, count in counts.iter_rows()
        if count > _RARE * commonest.setdefault(_key(label), count)
    ]


def respell(labels: pl.Series, usual: Sequence[str | None]) -> pl.Series:
    """Give other labels the usual spelling that they resemble, and say so."""
    meant = {_key(label): label for label in reversed(usual)}
    others = sorted(set(labels.drop_nulls().unique()) - set(usual))
    changes = {label: meant[_key(label)] for label in others if _key(label) in meant}
    if not changes:
        return labels
    note(f"in {quoted(labels.name)}, read {listed([*changes])} as {listed([*changes.values()])}")
    return labels.replace(changes)


def _key(label: str | None) -> str | None:
    plain = unicodedata.normalize("NFKC", label or "").casefold()
    return label and re.sub(r"\.(?![0-9])", "", plain)
