"""``mmlfit regress``."""

from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from mmlfit.cli.options import DEFAULTS, File, Options, Several
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text
from mmlfit.core.arrays import FloatArray, as_level
from mmlfit.core.text import note, quoted, unique_names
from mmlfit.tables.encoding import encode_training
from mmlfit.tables.reading.files import read_second_table, read_table
from mmlfit.tables.reading.table import Table

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.regression.table import TableFit


def regress(
    file: File,
    /,
    *,
    target: str,
    predict: str | None = None,
    ignore: Several = None,
    categories: Several = None,
    task: Literal["numbers", "classes"] | None = None,
    model: Literal["auto", "additive", "linear", "network"] = "auto",
    level: float = 95,
    options: Options = DEFAULTS,
) -> None:
    """Predict one column from the others, and say what each does.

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
        The candidates: the additive model, linear models, networks, or by default all.
    level
        The level of the predictions' intervals, in percent.
    """
    as_level(level)
    data = encode_training(read_table(file, options), target, task, ignore or [], categories or [])
    new = None if predict is None else read_second_table(predict, options)
    new_X = None if new is None else data.chosen.read(new)

    from mmlfit.regression.table import fit_file

    fit = fit_file(data, model)
    wild_rows = data.numbers.filter(fit.wild).to_list()
    text, extras, result = [fit.summary(wild_rows)], dict[str, Any](wild_rows=wild_rows), None
    if options.json or (options.out and new is None):
        result, limits = fit.linear_coefficients(data.X, data.y if fit.classes else data.amounts)
        extras |= _coefficients(result, fit.classes) | {"limits": limits}
        for name, (low, high) in limits.items():
            note(f"the coefficients are for {quoted(name)} held within {low:g} to {high:g}")
    if new is not None and new_X is not None:
        extras["predictions"] = scored = _scored(fit, new_X, level)
        text.append(_predictions_text(new, scored, fit.classes))
        names = unique_names(new.names, list(scored))
        result = pl.DataFrame({**dict(zip(names, new.cells, strict=True)), **scored})
    deliver(
        options,
        text="\n\n".join(text),
        data=lambda: fit.to_dict() | extras,
        table={} if result is None else result,
        plot=fit.plot,
        candidates=fit.ensemble.candidates,
    )


def _coefficients(table: pl.DataFrame, classes: list[str]) -> dict[str, Any]:
    (_, intercept), *slopes = (
        (name, dict(zip(classes, values, strict=True)) if len(values) > 1 else values[0])
        for name, *values in table.iter_rows()
    )
    return {"coef": dict(slopes), "intercept": intercept}


def _scored(fit: "TableFit", X: FloatArray, level: float) -> dict[str, Any]:
    """Columns of predictions with their intervals, or of classes with their probabilities."""
    centre, classes = fit.predict(X), fit.classes
    if classes:
        chances = {f"p({name})": column for name, column in zip(classes, centre.T, strict=True)}
        return {"prediction": pl.Series(classes).gather(centre.argmax(axis=1)), **chances}
    low, high = fit.interval(X, level).T
    return {"prediction": centre[:, 0], f"lo-{level:g}": low, f"hi-{level:g}": high}


def _predictions_text(new: Table, scored: dict[str, Any], classes: list[str]) -> str:
    shown = pl.DataFrame({"row": new.rows, **scored})
    if classes:
        shown = shown.with_columns(pl.selectors.float().round(3))
    return f"Predictions:\n{table_text(shown, same_units=True)}"
