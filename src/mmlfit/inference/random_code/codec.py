"""`encode` and `decode`."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from mmlfit.core.arrays import IntArray, as_count, as_positive
from mmlfit.inference.analysis import bind
from mmlfit.inference.random_code.body import checksum, read_cells, write_cells
from mmlfit.inference.random_code.draws import Draws
from mmlfit.inference.random_code.entropy import CHECKSUM_BYTES, DecisionReader, Writer, elias_delta
from mmlfit.inference.random_code.envelope import MOST_VALUES, Header, seal, unseal
from mmlfit.inference.random_code.families import Scheme, family_name
from mmlfit.inference.random_code.grid import PrecisionGrid, grid_for, nearest_cells
from mmlfit.inference.random_code.search import first_inside, uncertainty_region
from mmlfit.inference.random_code.summary import MessageSummary
from mmlfit.models.contract import Family, Problem
from mmlfit.models.general.functions import FunctionsProblem

REGIONS = ("mmld", "mml08")


def encode(
    model: Family,
    y: Any,
    seed: int = 0,
    *,
    X: Any = None,
    precision: float | None = None,
    criterion: str = "mmld",
    max_draws: float | None = None,
) -> bytes:
    """Write the data as a two-part message, by Wallace's random code.

    The message names the first draw from the prior that lies in the uncertainty region of
    ``criterion``, then codes the data under that draw. Continuous data are sent as the nearest
    multiples of ``precision``. `decode` needs the same model, seed and X.

    A search expected to take over 1e8 draws or ten minutes is refused; ``max_draws`` replaces both
    limits with its own.
    """
    seed, max_draws = as_count(seed, "seed", 0), as_positive(max_draws, "max_draws")
    if not isinstance(criterion, str) or criterion.lower() not in REGIONS:
        raise ValueError(f"criterion must be one of {REGIONS}, not {criterion!r}")
    name = family_name(model)
    problem, grid, cells = _recorded(model, y, X, precision)
    span = (int(cells.min()), int(cells.max())) if isinstance(problem, FunctionsProblem) else None
    # The formats differ only for a Model, and more releases read the first.
    header = Header(problem.y.shape, grid, span=span, version=2 if name == "Model" else 1)
    scheme = Scheme(model, header, X)
    draws = Draws(problem.layout, scheme.samplers, seed)
    if scheme.table:
        scheme.table.require_independence(cells, draws.point(1))
    index, point = first_inside(uncertainty_region(problem, criterion.lower()), draws, max_draws)

    header = replace(header, scipy_version=_scipy_version() if scheme.uses_scipy else None)
    writer = Writer(checksum(header, scheme, seed, point, cells))
    with np.errstate(all="ignore"):
        write_cells(writer, scheme.laws_at(point), cells)
    writer.write_index(index)
    return seal(header, writer.to_bytes())


def decode(model: Family, message: bytes, seed: int = 0, *, X: Any = None) -> np.ndarray:
    """Read the data back: as integers if they are discrete, else as floats.

    A wrong model, seed or X, or a damaged message, raises ValueError.
    """
    seed = as_count(seed, "seed", 0)
    header, body = unseal(message)
    scheme, reader = Scheme(model, header, X), DecisionReader(body)
    point = Draws(scheme.problem.layout, scheme.samplers, seed).point(reader.read_index())
    with np.errstate(all="ignore"):
        cells = read_cells(reader, scheme.laws_at(point), math.prod(header.shape))
    if not reader.ends_with(checksum(header, scheme, seed, point, cells)):
        raise ValueError(_mismatch(header, scheme))
    return (header.grid.values(cells) if header.grid else cells).reshape(header.shape)


def inspect_message(message: bytes) -> MessageSummary:
    """What can be read from a message without its model: its shape, its draw and its sizes."""
    header, body = unseal(message)
    index, payload = DecisionReader(body).read_index(), len(body) - CHECKSUM_BYTES
    return MessageSummary(
        version=header.version,
        shape=header.shape,
        precision=header.grid.step if header.grid else None,
        scipy_version=_dotted(header.scipy_version) if header.scipy_version else None,
        draws=index,
        index_bits=len(elias_delta(index)),
        payload_bytes=payload,
        overhead_bytes=len(message) - payload,
    )


def _recorded(
    model: Family, y: Any, X: Any, precision: float | None
) -> tuple[Problem, PrecisionGrid | None, IntArray]:
    """The problem for the data as they will be received, with their grid and flattened cells."""
    problem = bind(model, y, X, precision)
    if problem.intervals is not None:
        raise ValueError("a message holds plain values, not censored or grouped ones")
    if problem.y.size > MOST_VALUES:
        raise ValueError(f"y has {problem.y.size:,} values, and a message holds {MOST_VALUES:,}")
    if problem.discrete:
        return problem, None, nearest_cells(problem.y, 1.0).ravel()
    if precision is None:
        raise ValueError(
            "continuous data can be sent only to a stated precision: give the step to which they "
            "were recorded, such as precision=0.01"
        )
    grid = grid_for(problem.y, float(precision))
    cells = nearest_cells(problem.y, grid.step)
    if not np.array_equal(received := grid.values(cells), problem.y):
        problem = bind(model, received, X, precision)
    return problem, grid, cells.ravel()


def _mismatch(header: Header, scheme: Scheme) -> str:
    text = "the decoded data fail their checksum: the model, seed or X is not the one that encoded"
    if scheme.name == "Model" and header.version == 1:
        text += (
            ", or this processor or NumPy rounds differently, which a Model's message of format 1 "
            "cannot bear (decode it where it was written, and encode it again)"
        )
    if header.scipy_version in (None, _scipy_version()):
        return text
    return (
        f"{text}, or SciPy has changed: the message was written with SciPy "
        f"{_dotted(header.scipy_version)}, and this is {scipy.__version__}"
    )


def _scipy_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", scipy.__version__)[:3]))


def _dotted(version: Any) -> str:
    return ".".join(map(str, version))
