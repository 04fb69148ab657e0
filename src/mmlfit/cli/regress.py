"""``mmlfit regress``."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import polars as pl
from cyclopts import Parameter

from mmlfit.cli.options import DEFAULTS, File, Options
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text
from mmlfit.core.arrays import as_level
from mmlfit.core.text import counted, listed, unique_names
from mmlfit.tables.encoding import encode_training
from mmlfit.tables.predictors import encode_table
from mmlfit.tables.reading.files import read_second_table, read_table
from mmlfit.tables.reading.table import Table

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.regression.table import TableFit

# The text leaves out unlikely columns and fits a screen; --json has all.
_LEAST_INCLUSION, _MOST_LINES = 0.05, 20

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
    encoding, X, y = encode_training(table, target, task, ignore or [], categories or [])
    new = None if predict is None else read_second_table(predict, options)
    new_X = None if new is None else encode_table(new, encoding.predictors)[0]

    from mmlfit.regression.table import TableFit

    fit = TableFit(encoding, X, y, model)
    text, data, result = [_headline(fit), _columns_text(fit)], fit.to_dict(), fit.coefficients
    if new is not None and new_X is not None:
        data["predictions"] = scored = fit.predict(new_X, level)
        text.append(_predictions_text(new, scored, encoding.classes))
        names = unique_names(new.names, list(scored))
        result = pl.DataFrame({**dict(zip(names, new.cells, strict=True)), **scored})
    deliver(
        options,
        text="\n\n".join(text),
        data=data,
        table=result,
        plot=fit.plot,
        candidates=fit.ensemble.candidates,
    )


def _headline(fit: "TableFit") -> str:
    target, classes = fit.encoding.target, fit.encoding.classes
    kind = f", classes {listed(classes)}" if classes else ""
    noise = f"; noise {fit.best['noise']:.4g}" if "noise" in fit.best.details else ""
    return (
        f"{target}: {counted(fit.n, 'row')}{kind}\nBest model: {fit.best.name}{noise}\n"
        f"Columns that matter: {listed(fit.selected) or 'none'}"
    )


def _columns_text(fit: "TableFit") -> str:
    used = fit.columns.filter(pl.col("inclusion") >= _LEAST_INCLUSION).head(_MOST_LINES)
    shown = used.select(
        "column", pl.Series("inclusion", [f"{share:6.0%}" for share in used["inclusion"]]), "effect"
    )
    predictors = [one for one in fit.encoding.predictors if one.name in used["column"]]
    names = ["(intercept)", *(name for one in predictors for name in one.features)]
    features, *values = fit.coefficients.filter(pl.col("feature").is_in(names))
    digits = {column.name: [f"{value: .4g}" for value in column] for column in values}
    coefficients = table_text({"feature": features, **digits}, _MOST_LINES)
    linear = f"The linear models' coefficients:\n{coefficients}"
    return f"{table_text(shown)}\n\n{linear}" if len(used) else linear


def _predictions_text(new: Table, scored: dict[str, Any], classes: list[str]) -> str:
    shown = pl.DataFrame({"row": new.rows, **scored})
    if classes:
        shown = shown.with_columns(pl.selectors.float().round(3))
    return f"Predictions:\n{table_text(shown, same_units=True)}"
