"""A table's fit in words that a colleague can read."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.core.text import aligned, counted, listed, one_line
from mmlfit.regression.effects import Effect, Estimate

if TYPE_CHECKING:
    from mmlfit.regression.table import TableFit

# The text fits a screen or two; `to_dict` has all.
_MOST_EFFECTS, _MOST_LEVELS, _MOST_INTERACTIONS, _CURVE_PLACES, _MOST_CLASSES = 12, 6, 10, 5, 6
_ALL_LEVELS, _MOST_WILD = 8, 12  # So few categories, or wild rows, are all shown.
_SCALES = {
    "plain": "noise {noise:.4g}",
    "roots": "noise {noise:.4g} on square roots",
    "logs": "noise {noise:.3g} on logs",
    "counts": "counts with variance m + m²/{shape:.3g} at a mean of m",
}

Line = tuple[str, str, Estimate]


def summary(fit: "TableFit", wild_rows: Sequence[int]) -> str:
    details = fit.best.details
    kind = f", classes {listed(fit.classes)}" if fit.classes else ""
    noise = f"; {_SCALES[details['scale']].format(**details)}" if "scale" in details else ""
    lines = [
        f"{fit.target}: {counted(fit.n, 'row')}{kind}",
        f"Best model: {fit.best.name}{noise}",
        f"Columns that matter: {listed(fit.selected) or 'none'}",
    ]
    if len(wild_rows):
        rows = ", ".join(map(str, wild_rows[:_MOST_WILD]))
        rest = ", ..." if len(wild_rows) > _MOST_WILD else ""
        lines.append(f"Set aside as wild: {counted(len(wild_rows), 'row')} ({rows}{rest})")
    if effects := list(fit.effects.values()):
        units, shown = effects[0].units, effects[:_MOST_EFFECTS]
        dates = {one.name for one in fit.chosen.predictors if one.kind == "date"}
        table = [line for one in shown for line in _lines(one, one.column in dates)]
        lines += ["", f"{_heading(fit, units)}, with 95% intervals:"]
        lines += _table(table, units, fit.classes)
        if hidden := len(effects) - len(shown):
            lines.append(f"  ... and {counted(hidden, 'weaker column')}")
        if rules := [("where", one.words, one.change) for one in fit.interactions if one.change]:
            lines += ["", "Rules, whose average the effects above include:"]
            lines += _table(rules[:_MOST_INTERACTIONS], units, fit.classes)
    if smooth := [one for one in fit.interactions if not one.change][:_MOST_INTERACTIONS]:
        lines += ["", "Columns that act together, and the typical size of that:"]
        lines += [f"  {one.words}: ±{_number(one.size, one.units)[1:]}" for one in smooth]
    elif effects and fit.best["family"] == "network":
        lines += ["", "The network's columns may also act together; these effects are averages."]
    return "\n".join(map(one_line, lines))


def _heading(fit: "TableFit", units: str) -> str:
    if len(fit.classes) > 2:
        which = "each class" if len(fit.classes) <= _MOST_CLASSES else "the first classes"
        return f"Effects on the log odds of {which} against the average class"
    if fit.classes:
        return f"Effects on the log odds of {fit.classes[1]!r}, from the average row"
    return f"Effects on {fit.target}{' in percent' * (units == 'percent')}, from the average row"


def _lines(effect: Effect, date: bool) -> Iterator[Line]:
    """A slope, a few places on a curve, or the categories that stand furthest out."""
    name, size = effect.column, len(effect.at)
    places: Any
    if effect.rise:
        days = " day" + "s" * (effect.step != 1) if date else ""
        yield name, f"for each {effect.step:,g}{days} more", effect.rise
        name, places = "", []
    elif effect.shape == "categories":
        values = effect.change.value.reshape(size, -1)
        order = np.argsort(-values[:, 0] if values.shape[1] == 1 else -np.abs(values).max(axis=1))
        half = _MOST_LEVELS // 2
        places = order if size <= _ALL_LEVELS else np.r_[order[:half], order[-half:]]
        if values.shape[1] > 1:
            places = order[: len(places)]
        name += f" ({len(places)} of {size})" * (len(places) < size)
    else:
        places = np.unique(np.linspace(0, size - 1, _CURVE_PLACES).round().astype(int))
    for at in places:
        label = effect.at[at]
        if effect.shape != "categories":
            label = f"at {label}" if date else f"at {label:.6g}"
        yield (
            name,
            "missing" if label is None else label,
            Estimate(*(part[at] for part in effect.change)),
        )
        name = ""
    if effect.gap and np.any(effect.gap.low * np.sign(effect.gap.high) > 0):
        yield name, "missing", effect.gap


def _table(lines: Sequence[Line], units: str, classes: Sequence[str]) -> list[str]:
    names, labels, estimates = map(list, zip(*lines, strict=True))
    if len(classes) <= 2:
        values = [_number(one.value, units) for one in estimates]
        spans = [f"({_number(one.low, units)} to {_number(one.high, units)})" for one in estimates]
        columns = [aligned(names, False), aligned(labels, False), aligned(values, True), spans]
    else:
        columns = [aligned(["", *names], False), aligned(["", *labels], False)]
        for at, name in enumerate(classes[:_MOST_CLASSES]):
            cells = [
                f"{one.value[at]:+.3g} ± {one.high[at] - one.value[at]:.2g}" for one in estimates
            ]
            columns.append(aligned([name, *cells], True))
    return [("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def _number(value: Any, units: str) -> str:
    rounded = float(f"{value:.3g}")
    text = format(rounded, "+,.0f" if 1e3 <= abs(rounded) < 1e15 else "+.3g")
    return f"{text}%" if units == "percent" else text
