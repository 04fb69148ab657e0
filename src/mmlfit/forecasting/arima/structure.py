"""What tells one candidate from another."""

from typing import Any, NamedTuple


class Structure(NamedTuple):
    """A regression with seasonal ARIMA errors, on one transform of the series."""

    transform: str
    p: int
    d: int
    q: int
    seasonal_p: int
    seasonal_d: int
    seasonal_q: int
    period: int  # of the seasonal ARIMA part; 1 where there can be none
    drift: bool
    harmonics: tuple[int, ...]  # of the fixed pattern, for each season
    regressors: tuple[int, ...]
    seasons: tuple[float, ...]

    @property
    def lead(self) -> int:
        """How many values the differencing uses up."""
        return self.d + self.seasonal_d * self.period

    @property
    def groups(self) -> list[str]:
        """The kinds of regression column present. Each has a prior scale of its own."""
        present = {
            "drift": self.drift,
            "pattern": any(self.harmonics),
            "regressors": self.regressors,
        }
        return [name for name, used in present.items() if used]

    def describe(self, regressor_names: tuple[str, ...]) -> tuple[str, dict[str, Any]]:
        """The name and the details that users see."""
        order, seasonal = (
            (self.p, self.d, self.q),
            (self.seasonal_p, self.seasonal_d, self.seasonal_q),
        )
        name = "ARIMA({},{},{})".format(*order)
        if any(seasonal):
            name += "({},{},{})[{}]".format(*seasonal, self.period)
        parts = [("drift" if self.lead else "trend")] if self.drift else []
        if any(self.harmonics):
            count = "+".join(str(k) for k in self.harmonics)
            parts.append(f"seasonal pattern ({count} harmonic{'' if count == '1' else 's'})")
        regressors = [regressor_names[index] for index in self.regressors]
        name += f" with {', '.join(parts + regressors)}" if parts or regressors else ""
        details = {
            "family": "arima",
            "order": order,
            "seasonal_order": (*seasonal, self.period),
            "drift": self.drift,
        }
        return name, details | {"harmonics": self.harmonics, "regressors": regressors}
