"""What tells one candidate from another."""

from typing import NamedTuple


class Structure(NamedTuple):
    """A regression with seasonal ARIMA errors, on the series or its logarithm."""

    log: bool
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

    @property
    def order(self) -> tuple[int, int, int]:
        return self.p, self.d, self.q

    @property
    def seasonal_order(self) -> tuple[int, int, int, int]:
        return self.seasonal_p, self.seasonal_d, self.seasonal_q, self.period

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

    def describe(self, regressor_names: tuple[str, ...]) -> str:
        name = "ARIMA({},{},{})".format(*self.order)
        if any(self.seasonal_order[:3]):
            name += "({},{},{})[{}]".format(*self.seasonal_order)
        parts = [("drift" if self.lead else "trend")] if self.drift else []
        if any(self.harmonics):
            count = "+".join(str(k) for k in self.harmonics)
            parts.append(f"seasonal pattern ({count} harmonic{'' if count == '1' else 's'})")
        parts += [regressor_names[index] for index in self.regressors]
        name += f" with {', '.join(parts)}" if parts else ""
        return f"{name} on logs" if self.log else name
