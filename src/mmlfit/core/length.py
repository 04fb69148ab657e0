"""The length of one message."""

from dataclasses import dataclass, replace
from typing import Any

from mmlfit.core.ball import Ball


@dataclass(frozen=True, repr=False)
class Codelength:
    """A two-part message, in nats: ``total = assertion + detail``.

    ``detail`` is the negative log-likelihood plus ``round_off``. ``error`` is the numerical
    error of ``total``, and ``one_part`` the length of the Bayes mixture code for the same data.
    """

    assertion: float
    detail: float
    round_off: float
    one_part: float
    error: float = 0.0
    one_part_error: float = 0.0
    criterion: str = "mml08"

    @classmethod
    def from_ball(
        cls, ball: Ball, log_likelihood: float, one_part: float, one_part_error: float = 0.0
    ) -> "Codelength":
        """The MML08 message for a stated point with this ball and this log-likelihood."""
        detail = ball.round_off - log_likelihood
        parts = float(ball.assertion), float(detail), float(ball.round_off), float(one_part)
        return cls(*parts, float(ball.error), float(one_part_error))

    @property
    def total(self) -> float:
        return self.assertion + self.detail

    def shifted(self, nats: float) -> "Codelength":
        """For the same data in other units, whose density costs so much more."""
        return replace(self, detail=self.detail + nats, one_part=self.one_part + nats)

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        return (
            f"{self.criterion.upper()} {self.total:.3f} ± {self.error:.2g} nats "
            f"(assertion {self.assertion:.3f}, detail {self.detail:.3f} "
            f"of which round-off {self.round_off:.3f}; one-part code {self.one_part:.3f})"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"total": self.total, **vars(self)}

    def plot(self, ax: Any = None) -> Any:
        """Draw the parts of the message beside the one-part code."""
        from mmlfit.plots.message import plot_message

        return plot_message(
            self.criterion.upper(), self.assertion, self.round_off, self.total, self.one_part, ax
        )
