import json
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

from mmlfit.cli import main
from mmlfit.cli.options import Options
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text

TABLE = pl.DataFrame({"id": ["[red]$a$", "b"], "x": [np.nan, 1]}, strict=False)


def answer(plot=plt.figure, **options):
    data = {
        "x": np.array([1, np.nan, np.inf]),
        "n": np.int64(3),
        "day": np.datetime64("2024-01-31"),
    }
    deliver(Options(**options), text=table_text(TABLE), data=data, table=TABLE, plot=plot)


def test_json_is_strict_and_alone_on_standard_output(tmp_path, capsys):
    answer(json=True, out=tmp_path / "a.csv", plot=plt.figure)
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed == {"x": [1, None, None], "n": 3, "day": "2024-01-31"}


def test_text_stays_text_on_the_screen(capsys):
    answer()
    assert "[red]$a$" in capsys.readouterr().out
    assert "\x1b" not in table_text({"id": ["\x1b[31mred"]})


def test_a_failed_plot_saves_no_table(tmp_path, monkeypatch):
    def interrupt(_, stream, **__):
        stream.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(plt.Figure, "savefig", interrupt)
    (tmp_path / "a.csv").write_text("old")
    options = Options(out=tmp_path / "a.csv", plot=tmp_path / "a.png")
    with pytest.raises(KeyboardInterrupt):
        deliver(options, text="", data={}, table=TABLE, plot=plt.figure)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("histogram in.csv --out in.csv", "overwrite the input"),
        ("distribution in.csv --out link.csv", "overwrite the input"),
        ("forecast in.csv --regressors x --future new.csv --out new.csv", "overwrite the input"),
        ("regress in.csv --target x --predict new.csv --out new.csv", "overwrite the input"),
        ("changes in.csv --out a.doc", "a.doc must end in one of .csv"),
        ("changes in.csv --plot a.csv", "a.csv must end in one of .png"),
        ("changes in.csv --out nowhere/a.csv", "no folder"),
        ("changes in.csv --json --out -", "both want standard output"),
    ],
)
def test_bad_destinations_are_refused_before_the_work(
    tmp_path, monkeypatch, capsys, words, message
):
    """The inputs are empty, so reading either would give another error."""
    monkeypatch.chdir(tmp_path)
    for name in ("in.csv", "new.csv"):
        (tmp_path / name).touch()
    (tmp_path / "link.csv").symlink_to("in.csv")
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


def test_standard_input_is_not_overwritten(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x\n1\n2\n")
    with path.open() as stream:
        command = [sys.executable, "-m", "mmlfit", "histogram", "-", "--out", path]
        run = subprocess.run(command, stdin=stream, capture_output=True, text=True)
    assert "overwrite the input" in run.stderr
    assert path.read_text() == "x\n1\n2\n"


def test_a_reader_that_stops_early_is_no_error(tmp_path):
    (tmp_path / "in.csv").write_text("1\n5\n2\n8\n")
    command = [sys.executable, "-m", "mmlfit", "histogram", tmp_path / "in.csv", "--out", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (b"error" in process.stderr.read().lower(), process.wait()) == (False, 0)


def test_the_file_can_follow_a_flag_that_takes_several_words(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("shop,x\n" + "a,1\na,4\nb,2\nb,7\n" * 3)
    assert main(["changes", "--id", "shop", str(tmp_path / "in.csv"), "--json", "--jobs", "1"]) == 0
    assert [*json.loads(capsys.readouterr().out)["series"]] == ["a", "b"]
