"""Parse the command line, run one subcommand, and turn mistakes into one line."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, convert

from mmlfit import __version__
from mmlfit.cli.interrupts import INTERRUPTED, insist_on_interrupts
from mmlfit.core.text import note

COMMANDS = {
    "forecast": "Forecast a series, or many.",
    "changes": "Find where a series changes.",
    "histogram": "Choose the bins of a histogram.",
    "distribution": "Find the distribution that fits a column.",
    "regress": "Predict one column from the others, and say which matter.",
}

MISTAKE = 2
# Searching the libraries' objects for garbage, at import and at exit, costs a quarter of a run.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        _own_the_process()
    try:
        command, bound, _ = _parse(list(sys.argv[1:] if arguments is None else arguments))
        if command.__name__ not in COMMANDS:  # --help or --version
            command(*bound.args, **bound.kwargs)
            return 0
        from mmlfit.cli.output import check_destinations

        if options := bound.arguments.get("options"):
            # Any word may name an input, as those after --predict and --future do.
            words = [word for word in bound.arguments.values() if isinstance(word, str)]
            check_destinations(options, words)
        with warnings.catch_warnings(), _announcing_compilation():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # `mmlfit ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (CycloptsError, ValueError, OSError, MemoryError) as error:
        note(f"error: {_cause(error)}")
        return MISTAKE
    return 0


def _parse(words: list[str]) -> tuple[Any, ...]:
    parse = partial(_app().parse_args, print_error=False, exit_on_error=False)
    try:
        return parse(words)
    except MissingArgumentError:
        # A flag that takes several words, as in `--id shop sales.csv`, has taken FILE too.
        for place in range(len(words) - 1, 2, -1):
            word = words[place]
            if (word == "-" or os.path.exists(word)) and not words[place - 1].startswith("--"):
                return parse([words[0], word, *words[1:place], *words[place + 1 :]])
        raise


def _app() -> App:
    app = App(
        name="mmlfit",
        help="Pick a model and its parameters together by the shortest two-part message.",
        version=__version__,
        default_parameter=Parameter(negative=(), converter=_without_rounding),
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"mmlfit.cli.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


def _without_rounding(kind: Any, tokens: Any) -> Any:
    """Cyclopts would take 2.7 for the whole number 3."""
    value = convert(kind, tokens)
    if type(value) is int and "." in tokens[0].value and float(tokens[0].value) != value:
        raise ValueError("it must be a whole number")
    return value


def _cause(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, CycloptsError):
        error.verbose = False
    return str(error)


def _own_the_process() -> None:
    os.environ["MPLBACKEND"] = "Agg"
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = "utf-8" if sys.stdout.encoding == "ascii" else None
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    insist_on_interrupts()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _announcing_compilation() -> AbstractContextManager[Any]:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                note("compiling for this machine; later runs will start at once")
            self.said = True

        def on_end(self, _: Any) -> None:
            pass

    # The event fires only when the cache on disk has nothing to offer.
    return event.install_listener("numba:compile", Announcer())
