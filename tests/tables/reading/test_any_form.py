"""A known table, saved in random combinations of forms, gives its own values or a true error."""

import csv
import gzip
import io
import json
import lzma
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_tables import by_series, workbook

TIMES = {
    "years": (pd.date_range("1998", periods=14, freq="YS"), ["%Y"]),
    "months": (
        pd.date_range("2021-11", periods=27, freq="MS"),
        ["%Y-%m", "%b-%y", "%B %Y", "%YM%m", "%m/%d/%Y", "%d.%m.%Y", "%Y|%m", "%Y|%b"],
    ),
    "days": (
        pd.date_range("2024-02-20", periods=25),
        ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y-%m-%d 00:00 EST", "%Y|%m|%d", "%d-%b", "%b %d"],
    ),
}
NO_YEAR = ("%d-%b", "%b %d")
NAMES = {"utf-8": "Zoë 東", "utf-16": "Zoë 東", "cp1252": "Zoë Åsa", "shift-jis": "東京 大阪"}


@dataclass
class Form:
    step: str
    spelling: str
    layout: str
    order: str
    saved_as: str
    header: str
    encoding: str
    gap: str
    title: bool
    footnote: bool
    line_end: str
    pack: object


@st.composite
def forms(draw):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    step = one_of(*TIMES)
    spelling, saved_as = one_of(*TIMES[step][1]), one_of(",", ";", "\t", " ", "xlsx", "json")
    whole = "|" not in spelling and spelling not in NO_YEAR
    layout = one_of("one", "long", "columns", *["across"] * whole)
    text = saved_as not in ("xlsx", "json")
    bare = layout == "one" and saved_as != "json"
    return Form(
        step,
        spelling,
        layout,
        one_of(
            "oldest first",
            "newest first",
            *["shuffled"] * (spelling not in NO_YEAR and "|" not in spelling),
        ),
        saved_as,
        one_of("plain", *["comment"] * (text and layout != "across"), *["none"] * bare),
        one_of(*NAMES) if text else "utf-8",
        one_of("NA", "***", "..", *[""] * (saved_as != " ")),
        draw(st.booleans()) and saved_as != "json",
        draw(st.booleans()) and saved_as != "json",
        one_of("\n", "\r\n"),
        one_of(bytes, gzip.compress, lzma.compress),
    )


def rows_of(form, names, values, rng):
    """The header, then the rows. ``values`` has a column for each name."""
    times = [f"{time:{form.spelling}}".split("|") for time in TIMES[form.step][0]]
    parts = ["year", "month", "day"][: len(times[0])]
    heads = parts if len(parts) > 1 or form.step == "years" else ["when"]
    order = np.arange(len(times))[:: -1 if form.order == "newest first" else 1]
    if form.order == "shuffled" and form.layout != "across":
        rng.shuffle(order)
    if form.layout == "across":
        columns = zip(names, values[order].T.tolist(), strict=True)
        return [["shop", *(times[n][0] for n in order)], *([name, *row] for name, row in columns)]
    if form.layout == "long":
        cells = [(n, name, x) for n in order for name, x in zip(names, values[n], strict=True)]
        return [["shop", *heads, "sold"], *([name, *times[n], float(x)] for n, name, x in cells)]
    return [[*heads, *names], *([*times[n], *values[n].tolist()] for n in order)]


def saved(form, header, rows):
    rows = [[form.gap if cell != cell else cell for cell in row] for row in rows]
    if form.saved_as == "json":
        return "\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in rows).encode()
    if form.header == "comment":
        header = [f"# {header[0]}", *header[1:]]
    top = [["Sales of the shops"], []] * form.title + [header] * (form.header != "none")
    bottom = [[], ["Source: our own tills"]] * form.footnote
    if form.saved_as == "xlsx":
        return workbook(sales=top + rows + bottom)
    if form.saved_as == ";":
        rows = [
            [f"{c:.2f}".replace(".", ",") if type(c) is float else c for c in row] for row in rows
        ]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=form.saved_as, lineterminator=form.line_end)
    for row in top + rows + bottom:
        if len(row) == 1 or (row is header and form.header == "comment"):
            stream.write(form.saved_as.join(row) + form.line_end)
        else:
            writer.writerow(row)
    return stream.getvalue().encode(form.encoding)


@settings(max_examples=150)
@given(forms(), st.integers(0, 999))
def test_any_combination_of_forms(table, form, seed):
    rng, times = np.random.default_rng(seed), TIMES[form.step][0]
    names = ["sold"] if form.layout == "one" else NAMES[form.encoding].split()
    values = rng.normal(50, 400, (len(times), len(names))).round(2)
    values[rng.integers(len(times)), 0] = np.nan
    header, *rows = rows_of(form, names, values, rng)
    content = form.pack(saved(form, header, rows))
    read = table(content, encoding=form.encoding if form.encoding == "shift-jis" else None)
    if form.spelling in NO_YEAR:
        with pytest.raises(ValueError, match=r"column '(when|column 1)', .*year.*--time none"):
            by_series(read)
        return
    labels = times.strftime("%Y" if form.step == "years" else "%Y-%m-%d")
    expected = [pd.Series(column, labels).dropna().to_dict() for column in values.T]
    ids = [None] if form.layout == "one" else names
    assert by_series(read) == dict(zip(ids, expected, strict=True))
