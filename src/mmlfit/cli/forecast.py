"""``mmlfit forecast``: its flags, and what they ask for."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from mmlfit.cli.forecast_answers import deliver_backtest, deliver_many, forecast_one
from mmlfit.cli.many import check_shown, series_names
from mmlfit.cli.options import (
    DEFAULTS,
    Column,
    File,
    Id,
    Jobs,
    Options,
    Repeated,
    Scheduler,
    Several,
    Show,
    Time,
)
from mmlfit.core.arrays import as_count
from mmlfit.panels.each import apply_to_each
from mmlfit.panels.recipe import (
    BacktestRecipe,
    ForecastRecipe,
    configured,
    usual_clock,
    with_future,
)
from mmlfit.tables import saving
from mmlfit.tables.panel import Outcome
from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.regressors import with_gaps, with_regressors
from mmlfit.tables.reading.series import read_series
from mmlfit.times.calendar import IrregularTimes


@Parameter(name="*", show_default=False, group=Group("The model", sort_key=-1))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    lower: Annotated[str, Parameter(allow_leading_hyphen=True)] = "auto"
    """The least that a forecast may be, or `none`; by default 0 if no value is negative."""
    upper: Annotated[str, Parameter(allow_leading_hyphen=True)] = "none"
    """The most that a forecast may be."""
    holidays: Several = None
    """A country such as GB, some dates, or `none`; by default the country that fits best."""
    no_shocks: bool = False
    """Take spikes, dips, shifts and spells of zeros as ordinary values."""
    transform: str = "auto"
    """The scale to model, such as `log`, or `none`; by default the one that fits best."""
    seed: int = 0
    """Shifts the random points behind each length."""

    def as_options(self) -> dict[str, Any]:
        """As the estimator takes them."""
        return {
            "lower": "auto" if self.lower == "auto" else _limit(self.lower, "--lower"),
            "upper": _limit(self.upper, "--upper"),
            "holidays": _holidays(self.holidays or ["auto"]),
            "shocks": not self.no_shocks,
            "transform": self.transform,
            "seed": self.seed,
        }


_USUAL_MODEL = ModelFlags()


def forecast(
    file: File,
    /,
    *,
    column: Column = None,
    time: Time = None,
    horizon: int | None = None,
    season: Several = None,
    level: Several = None,
    regressors: Several = None,
    future: str | None = None,
    backtest: int | None = None,
    id: Id = None,
    show: Show = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    repeated: Repeated = None,
    model: ModelFlags = _USUAL_MODEL,
    options: Options = DEFAULTS,
    shocks_out: Annotated[Path | None, Parameter(group="Output")] = None,
    windows_out: Annotated[Path | None, Parameter(group="Output")] = None,
) -> None:
    """Forecast a series, or many.

    Parameters
    ----------
    horizon
        The number of steps ahead; by default a season or two.
    season
        The steps in a season, such as 12, or 24 168; 1 for none. By default the dates decide.
    level
        The intervals' levels in percent, such as 80 95; by default 95.
    regressors
        Columns that may help to predict the values.
    future
        A file of the regressors' future values, if FILE's last rows do not hold them.
    backtest
        Score forecasts of this many past windows, beside the seasonal naive forecast.
    shocks_out
        Write the shocks to a second table.
    windows_out
        With --backtest, write each window's forecasts to a second table.
    """
    horizon = None if horizon is None else as_count(horizon, "--horizon")
    windows = None if backtest is None else as_count(backtest, "--backtest")
    seasons, levels = _numbers(season, "--season"), _numbers(level, "--level") or [95]
    if windows and (future or shocks_out):
        raise ValueError(f"--backtest has no use for {'--future' if future else '--shocks-out'}")
    if windows_out and not windows:
        raise ValueError("--windows-out saves a backtest's forecasts, so it needs --backtest")
    check_shown(show, options)
    if second := shocks_out or windows_out:
        saving.check_destination(second, saving.TABLE_FORMATS, filter(None, [file, future]))
        if options.out and second.resolve() == options.out.resolve():
            raise ValueError(f"two tables cannot both be written to {second}")
    estimator = configured(None, seasons, model.as_options())

    table = read_table(file, options)
    read = partial(read_series, table, [column] if column else [], time, id, repeated)
    if windows:
        data, ahead = with_gaps(read(table.find_all(regressors or []))), None
    else:
        data, ahead = with_regressors(read, table, regressors or [], future)
    del table, read
    shown = series_names(data).find(show or [])
    recipe = ForecastRecipe(estimator, horizon, levels, usual_clock(data.panel), data.columns[1:])
    paired, panel = with_future(ahead), data.panel
    try:
        if windows and data.id is None:
            outcome = Outcome({0: BacktestRecipe(recipe, windows)(panel[0])}, {})
            deliver_backtest(data, outcome, show, options, second)
        elif windows:
            task = BacktestRecipe(recipe, windows)
            outcome = apply_to_each(panel, task, "Backtesting", jobs, scheduler)
            deliver_backtest(data, outcome, show, options, second)
        elif data.id is None:
            forecast_one(data, paired(panel[0]), recipe, options, second)
        else:
            outcome = apply_to_each(panel, recipe, "Forecasting", jobs, scheduler, paired)
            deliver_many(data, outcome, recipe, shown, options, second)
    except IrregularTimes as error:
        raise ValueError(f"{error}; --time none takes the rows as equal steps") from None


def _numbers(words: list[str] | None, flag: str) -> Any:
    try:
        numbers = [float(part.rstrip("%")) for word in words or [] for part in word.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes numbers, not {' '.join(words or [])!r}") from None
    return [int(number) if number.is_integer() else number for number in numbers] or None


def _limit(word: str, flag: str) -> float | None:
    try:
        return None if word.lower() == "none" else float(word)
    except ValueError:
        raise ValueError(f"{flag} takes a number, or none, not {word!r}") from None


def _holidays(words: list[str]) -> Any:
    words = [part for word in words for part in word.split(",") if part]
    if len(words) == 1 and words[0][0].isalpha():
        return None if words[0].lower() == "none" else words[0]
    try:
        return [date.fromisoformat(word) for word in words]
    except ValueError as error:
        raise ValueError(f"--holidays takes one country, or dates as 2025-12-25: {error}") from None
