"""The families of segments and noise, and what it costs to name one."""

import math
from dataclasses import dataclass
from itertools import product

SHAPES = {"level": 0.45, "line": 0.3, "variance": 0.1, "counts": 0.2, "binary": 0.2}
NORMAL_SHAPES = ("level", "line", "variance")
_ORDERS, _TAILS = {0: 0.6, 1: 0.25, 2: 0.15}, {False: 0.7, True: 0.3}

# Each choice of noise, as the autoregressive orders and the tails that it allows.
NOISES = {
    "auto": ((0, 1, 2), (False, True)),
    "white": ((0,), (False,)),
    "autocorrelated": ((1, 2), (False,)),
    "heavy-tailed": ((0,), (True,)),
}
_OTHER_NAMES = {"ar": "autocorrelated", "heavy": "heavy-tailed"}


@dataclass(frozen=True)
class Family:
    """``order`` is that of the autoregression. Heavy-tailed counts are negative binomial."""

    shape: str
    order: int = 0
    heavy: bool = False
    season: int = 1

    @property
    def noise(self) -> str:
        words = ["autocorrelated"] * (self.order > 0) + ["heavy-tailed"] * self.heavy
        return ", ".join(words) or "white"

    def describe(self, cuts: int) -> str:
        noise = " ".join(["heavy-tailed"] * self.heavy + [f"AR({self.order})"] * (self.order > 0))
        parts = [
            f"{cuts or 'no'} change{'s' * (cuts > 1)}",
            self.shape,
            f"{noise or 'white'} noise",
        ]
        if self.shape not in NORMAL_SHAPES:
            parts[2:] = ["overdispersed"] * self.heavy
        return ", ".join(parts + [f"season {self.season}"] * (self.season > 1))


def family_costs(shapes: list[str], noise: str, seasons: list[int]) -> dict[Family, float]:
    """Every family that these choices allow, simplest first, with a code that obeys Kraft."""
    orders, tails = NOISES[noise]
    shares = {
        Family(shape, order, heavy, season): SHAPES[shape] * _ORDERS[order] * _TAILS[heavy]
        for season, heavy, order, shape in product(seasons, tails, orders, shapes)
        if shape in NORMAL_SHAPES or not (order or season > 1 or (heavy and shape == "binary"))
    }
    total = sum(shares.values())
    return {family: math.log(total / share) for family, share in shares.items()}


def checked_choices(segments: object, noise: object) -> tuple[str, str]:
    if not isinstance(segments, str) or segments not in ("auto", *SHAPES):
        raise ValueError(f"segments must be one of auto, {', '.join(SHAPES)}; not {segments!r}")
    if not isinstance(noise, str) or _OTHER_NAMES.get(noise, noise) not in NOISES:
        raise ValueError(f"noise must be one of {', '.join(NOISES)}; not {noise!r}")
    return segments, _OTHER_NAMES.get(noise, noise)
