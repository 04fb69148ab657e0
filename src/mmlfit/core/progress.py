"""A progress bar on standard error, shown only for long runs on a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

DELAY = 1.5
"""Seconds of work before a bar appears."""

_hidden = ContextVar("hidden", default=False)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield ``advance(amount=1)``. Of nested bars only the outermost is shown."""
    if _hidden.get() or sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount=1: None
        return
    start = time.monotonic()
    done = 0.0
    bar: Any = None

    def advance(amount: float = 1) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and time.monotonic() - start >= DELAY:
            bar = _start_bar(description, total, done)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        with no_progress():
            yield advance
    finally:
        if bar is not None:
            bar.stop()


@contextmanager
def no_progress() -> Iterator[None]:
    """Hide every bar that starts inside this block."""
    before = _hidden.get()
    _hidden.set(True)
    try:
        yield
    finally:
        _hidden.set(before)


def track(items: Iterable[Item], description: str) -> Iterator[Item]:
    """Iterate, with a bar that advances by one for each item."""
    with progress(description, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance()


def _start_bar(description: str, total: float | None, done: float) -> Any:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(escape(description), total=total, completed=int(done))
    bar.start()
    return bar
