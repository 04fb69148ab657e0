"""What a message says of itself."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class MessageSummary:
    """``draws`` is the index of the draw that was sent, and ``index_bits`` its codeword's length.

    ``payload_bytes`` counts that codeword and the data; ``overhead_bytes`` the header and the two
    checksums. ``scipy_version`` is None if the message does not depend on SciPy.
    """

    version: int
    shape: tuple[int, ...]
    precision: float | None
    scipy_version: str | None
    draws: int
    index_bits: int
    payload_bytes: int
    overhead_bytes: int

    def __repr__(self) -> str:
        size = " x ".join(f"{length:,}" for length in self.shape)
        precision = f" at precision {self.precision:g}" if self.precision else ""
        scipy = f", with SciPy {self.scipy_version}" if self.scipy_version else ""
        return (
            f"Message of {size} values{precision} (format {self.version}{scipy})\n"
            f"{self.payload_bytes:,} bytes of payload, of which {self.index_bits} bits name draw "
            f"{self.draws:,}; {self.overhead_bytes} bytes of header and checksums"
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw the sizes of the message's parts."""
        from mmlfit.plots.codes import plot_parts

        index = self.index_bits / 8
        parts = {
            "header and checksums": self.overhead_bytes,
            "index of the draw": index,
            "data under the draw": max(self.payload_bytes - index, 0),
        }
        return plot_parts(parts, ax)
