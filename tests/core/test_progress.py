import io
import sys

import pytest

from mmlfit.core import progress


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_a_long_run_on_a_terminal_shows_a_bar(monkeypatch, terminal, delay, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setenv("TERM", "xterm")
    for _ in progress.track(range(2), "Outer"):
        assert list(progress.track(range(2), "Inner")) == [0, 1]
    assert ("Outer" in stream.getvalue()) == shown
    assert "Inner" not in stream.getvalue()
