"""``mmlfit regress``."""

from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import polars as pl
from cyclopts import Parameter

from mmlfit.cli.options import DEFAULTS, File, Options
from mmlfit.cli.output import deliver, unique_names
from mmlfit.cli.printing import table_text
from mmlfit.core.arrays import FloatArray, as_level
from mmlfit.core.text import counted, listed, note, quoted
from mmlfit.tables.predictors import Predictor, choose_predictors, encode_table, read_target
from mmlfit.tables.reading.files import read_second_table, read_table
from mmlfit.tables.reading.table import Table

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.regression.contest import Contest

Columns = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def regress(
    file: File,
    /,
    *,
    target: str,
    predict: str | None = None,
    ignore: Columns = None,
    categories: Columns = None,
    task: Literal["numbers", "classes"] | None = None,
    model: Literal["auto", "linear", "network"] = "auto",
    level: float = 95,
    options: Options = DEFAULTS,
) -> None:
    """Predict one column from the others, and say which matter.

    Parameters
    ----------
    target
        The column to predict, by name or number.
    predict
        A file of new rows to score.
    ignore
        Columns to leave out.
    categories
        Columns whose numbers are codes, not amounts. Text is always a category.
    task
        What the target holds; by default its values decide.
    model
        The candidates: linear models, networks, or by default both.
    level
        The level of the predictions' intervals, in percent.
    """
    as_level(level)
    table = read_table(file, options)
    target = table.find(target)
    table, y, classes = _rows_with_target(table, target, task)
    predictors, facts = _predictors(table, target, ignore or [], categories or [])
    X, predictors = encode_table(table, predictors)
    new = None if predict is None else read_second_table(predict, options)
    new_X = None if new is None else encode_table(new, predictors)[0]

    from mmlfit.regression.contest import Contest

    contest = Contest(X, y, len(classes), model)
    columns, coef = _columns(contest, predictors), _coefficients(contest, predictors, classes)
    matter = columns.filter("matters")["column"].to_list()
    text = [
        _headline(contest, target, classes, len(y), matter),
        _columns_text(columns, coef, predictors),
    ]
    data = {
        "target": target,
        "classes": classes or None,
        "n": len(y),
        "best": contest.candidates[0].name,
        **_coefficients_json(coef, classes),
        "selected": matter,
        "columns": columns.to_dicts(),
        **facts,
    }
    result = coef
    if new is not None and new_X is not None:
        data["predictions"] = scored = _predictions(contest, new_X, classes, level)
        text.append(_predictions_text(new, scored, classes))
        result = _beside(new, scored)
    deliver(
        options,
        text="\n\n".join(text),
        data=data,
        table=result,
        plot=partial(_plot, contest, columns, "the probabilities" if classes else target),
        candidates=contest.candidates,
    )


def _rows_with_target(
    table: Table, target: str, task: str | None
) -> tuple[Table, FloatArray, list[str]]:
    y, classes = read_target(table, target, task)
    gaps = np.isnan(y)
    if gaps.any():
        note(f"{counted(int(gaps.sum()), 'row')} with no {quoted(target)} left out of the fit")
        table, y = table.filter(pl.Series(~gaps)), y[~gaps]
    if len(y) < 2:
        raise ValueError(f"at least 2 rows need a value of {quoted(target)}")
    return table, y, classes


def _predictors(
    table: Table, target: str, ignore: list[str], categories: list[str]
) -> tuple[list[Predictor], dict[str, Any]]:
    unused = {target, *map(table.find, ignore)}
    names = [name for name in table.names if name not in unused]
    predictors, gaps, left_out = choose_predictors(table, names, set(map(table.find, categories)))
    reasons = [f"{quoted(name)} {reason}" for name, reason in left_out.items()]
    if not predictors:
        raise ValueError(
            "; ".join([f"no column is left to predict {quoted(target)}", *reasons[:5]])
        )
    if reasons:
        more = f"; and {len(reasons) - 10:,} more" * (len(reasons) > 10)
        note(f"left out: {'; '.join(reasons[:10])}{more}")
    if gaps:
        cells = counted(sum(gaps.values()), "missing cell")
        note(f"{cells} in {listed(list(gaps))}: the rows are kept, and a gap has its own effect")
    return predictors, {"missing": gaps, "left_out": left_out}


def _columns(contest: "Contest", predictors: list[Predictor]) -> pl.DataFrame:
    """What each column of the file does, the strongest first."""
    ends = accumulate((len(predictor.features) for predictor in predictors), initial=0)
    means = np.concatenate([predictor.means for predictor in predictors])
    influence = contest.influence([list(range(*pair)) for pair in pairwise(ends)], means)
    columns = pl.DataFrame({"column": [predictor.name for predictor in predictors], **influence})
    return columns.sort("matters", "effect", descending=True, maintain_order=True)


def _coefficients(
    contest: "Contest", predictors: list[Predictor], classes: list[str]
) -> pl.DataFrame:
    """The linear models' average: the intercept, then each feature."""
    features = ["(intercept)", *(name for one in predictors for name in one.features)]
    heads = [f"coef({name})" for name in classes] if len(classes) > 2 else ["coef"]
    values = np.column_stack([contest.linear.intercept, contest.linear.coef])
    return pl.DataFrame({"feature": features, **dict(zip(heads, values, strict=True))})


def _headline(
    contest: "Contest", target: str, classes: list[str], rows: int, matter: list[str]
) -> str:
    best = contest.candidates[0]
    kind = f", classes {listed(classes)}" if classes else ""
    noise = "" if classes else f"; noise {best['noise']:.4g}"
    return (
        f"{target}: {counted(rows, 'row')}{kind}\nBest model: {best.name}{noise}\n"
        f"Columns that matter: {listed(matter) or 'none'}"
    )


def _columns_text(columns: pl.DataFrame, coef: pl.DataFrame, predictors: list[Predictor]) -> str:
    used = columns.filter(pl.col("inclusion") >= 0.05).head(20)
    shown = used.select(
        "column", pl.Series("inclusion", [f"{share:6.0%}" for share in used["inclusion"]]), "effect"
    )
    names = [name for one in predictors if one.name in used["column"] for name in one.features]
    features, *values = coef.filter(pl.col("feature").is_in(["(intercept)", *names]))
    digits = {column.name: [f"{value: .4g}" for value in column] for column in values}
    linear = f"The linear models' coefficients:\n{table_text({'feature': features, **digits}, 20)}"
    return f"{table_text(shown)}\n\n{linear}" if len(used) else linear


def _coefficients_json(coef: pl.DataFrame, classes: list[str]) -> dict[str, Any]:
    (_, intercept), *slopes = (
        (name, dict(zip(classes, values, strict=True)) if len(values) > 1 else values[0])
        for name, *values in coef.iter_rows()
    )
    return {"coef": dict(slopes), "intercept": intercept}


def _predictions_text(new: Table, scored: dict[str, Any], classes: list[str]) -> str:
    shown = pl.DataFrame({"row": new.rows, **scored})
    if classes:
        shown = shown.with_columns(pl.selectors.float().round(3))
    return f"Predictions:\n{table_text(shown, same_units=True)}"


def _predictions(
    contest: "Contest", X: FloatArray, classes: list[str], level: float
) -> dict[str, Any]:
    centre = contest.predict(X)
    if classes:
        chances = {f"p({name})": column for name, column in zip(classes, centre.T, strict=True)}
        return {"prediction": pl.Series(classes).gather(centre.argmax(axis=1)), **chances}
    low, high = contest.interval(X, centre, level).T
    return {"prediction": centre[:, 0], f"lo-{level:g}": low, f"hi-{level:g}": high}


def _beside(new: Table, scored: dict[str, Any]) -> pl.DataFrame:
    """The new rows as they were written, then their predictions."""
    names = unique_names(new.names, list(scored))
    return pl.DataFrame({**dict(zip(names, new.cells, strict=True)), **scored})


def _plot(contest: "Contest", columns: pl.DataFrame, unit: str) -> Any:
    from mmlfit.plots.regression import plot_effects
    from mmlfit.plots.style import new_figure
    from mmlfit.plots.weights import plot_weights

    figure, (left, right) = new_figure(1, 2, (11.0, 4.4))
    plot_effects(columns["column"].to_list(), columns["effect"], columns["matters"], unit, left)
    names, weights = zip(*((one.name, one.weight) for one in contest.candidates), strict=True)
    plot_weights(names, weights, right, top=6)
    return figure
