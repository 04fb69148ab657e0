"""What a segment type and a noise type each provide, and the family that joins them.

Types hold no data. Every method with a body is a default that a type may replace.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.kernels.cutpoints.track import NO_ROWS, Track

if TYPE_CHECKING:
    from mmlfit.changes.fits import CutFit, Setup
    from mmlfit.changes.pieces import Pieces
    from mmlfit.changes.segmentation import Segmentation
    from mmlfit.kernels.cutpoints.ranking import CutMessage


class Label(NamedTuple):
    """What users call a family. ``clauses`` follow the segments in a model's name."""

    segment_type: str
    noise_type: str
    clauses: list[str]

    def name(self, cuts: int) -> str:
        return ", ".join(
            [f"{cuts or 'no'} change{'s' * (cuts > 1)}", self.segment_type, *self.clauses]
        )


class Finalist(Protocol):
    """A fit that any search may offer. ``length`` is its model's cost plus a quick one-part length,
    which the true one undercuts by no more than ``slack``.
    """

    @property
    def length(self) -> float: ...
    @property
    def slack(self) -> float: ...
    @property
    def model_cost(self) -> float: ...
    @property
    def data(self) -> StandardSeries: ...
    @property
    def cuts(self) -> IntArray: ...
    @property
    def label(self) -> Label: ...
    @property
    def wanders(self) -> bool: ...
    @property
    def message(self) -> "CutMessage": ...
    def segmentation(self) -> "Segmentation": ...


class FamilyPart:
    name = ""  # As users give it, for ``segments`` or ``noise``.
    odds = 1.0  # A family's prior is in proportion to the product of its parts' odds.
    iterates = False  # Whether it and the other parts must be fitted in turn.

    def log_z(self, fit: "CutFit", b: Any, exponent: float) -> Any:
        """``ln Z(b)`` for parameters that segments share, given that theirs is ``b**-exponent``."""
        return 0 * b

    def is_settled(self, fit: "CutFit", before: "Setup") -> bool:
        """Whether it is so near an earlier setup that a new search would find the same cuts."""
        return not self.iterates

    def parameters(self, fit: "CutFit") -> dict[str, Any]:
        """What users read of the shared parameters, each with the columns outermost."""
        return {}

    def described(self, fit: "CutFit", pieces: "Pieces") -> "Pieces":
        """Add what least-squares lines do not say of the segments."""
        return pieces


class SegmentType(FamilyPart, ABC):
    size = 1  # The parameters of each segment's mean.
    needs = ""  # What `read` asks of each column.
    plain_noise = ""  # The word for the noise, if no noise type adds to it.
    varies_noise = False  # Whether it changes the noise, and so can hide a noise type's traits.
    plainer = ""  # The type that it equals if there is no cut.
    crowds = False  # Whether its cuts have the `CutCode` that does.

    def read(self, data: StandardSeries, chosen: bool) -> StandardSeries | None:
        """The series as this type sees it, if it applies. It may ask less if the user chose it."""
        return data

    @abstractmethod
    def first_setup(self, data: Any, family: "ChangeFamily") -> "Setup":
        """The track, in the plainest noise."""

    def start(self, data: StandardSeries, family: "ChangeFamily") -> "Setup":
        """A first guess at the noise that needs no cuts."""
        setup = self.first_setup(data, family)
        for noise in family.noise:
            setup = noise.guess(setup)
        return self.adopt(setup, family)

    def adopt(self, setup: "Setup", family: "ChangeFamily") -> "Setup":
        """Take over the guess of a family with the same noise and series."""
        return replace(setup, family=family)

    @abstractmethod
    def fit(self, setup: "Setup", bounds: IntArray) -> "CutFit":
        """Fit the segments between these bounds."""

    def expected(self, fit: "CutFit") -> Track:
        """The track of the values that the stated point expects."""
        value = fit.stated.curve(fit.track.time, fit.bounds)
        if fit.track.gaps:
            value[np.isnan(fit.track.value)] = np.nan
        return fit.track._replace(value=value, weight=NO_ROWS)

    def evidence(self, fit: "CutFit", given_noise: FloatArray) -> FloatArray:
        """The evidence for each cut, from that with the noise held fixed."""
        return given_noise

    @abstractmethod
    def summary(self, fit: "CutFit") -> Moments:
        """The moments of the standard series, from which segments are described and drawn."""


class NoiseType(FamilyPart):
    """It changes a setup's track, and keeps what it fits in ``setup.state[self]``."""

    suits: type[SegmentType]
    adjective = clause = ""  # In a model's name: a word before "noise", or a clause of its own.
    needs_cuts = False  # Whether `guess` is of no use, so that a search starts from given cuts.
    sloped = False  # Whether it gives the mean a trend.
    varies_size = False  # Whether a segment type that varies the noise can mimic it.

    def guess(self, setup: "Setup") -> "Setup":
        """Before any cuts are known."""
        return setup

    def prepare(self, setup: "Setup", bounds: IntArray) -> "Setup":
        """Before the segments are fitted."""
        return setup

    def complete(self, fit: "CutFit") -> "CutFit":
        """After they are: mend the likelihood, and charge for the parameters and shortcuts."""
        return fit

    def improve(self, fit: "CutFit") -> "CutFit":
        """Between turns."""
        return fit

    def is_hinted(self, fit: "CutFit") -> bool:
        """Whether a fit that lacks it leaves residuals that make it worth a try."""
        return True

    def includes(self, other: "NoiseType") -> bool:
        return other is self

    def even_track(self, fit: "CutFit") -> Track | None:
        """A fairer track on which to ask where each cut lies, if not whether it exists."""
        return None

    def persistence(self, fit: "CutFit") -> float:
        """The largest root of its memory."""
        return 0.0


class ChangeFamily(NamedTuple):
    segments: SegmentType
    noise: tuple[NoiseType, ...]

    @property
    def parts(self) -> tuple[FamilyPart, ...]:
        return self.segments, *self.noise[::-1]

    @property
    def noise_name(self) -> str:
        return ", ".join(sorted(noise.name for noise in self.noise if noise.name)) or "white"

    def includes(self, other: NoiseType) -> bool:
        return any(noise.includes(other) for noise in self.noise)

    def label(self, more: list[str]) -> Label:
        words = " ".join(noise.adjective for noise in self.noise if noise.adjective)
        words = words or self.segments.plain_noise
        clauses = words and f"{words} noise", *(noise.clause for noise in self.noise), *more
        return Label(self.segments.name, self.noise_name, list(filter(None, clauses)))
