"""``mmlfit histogram``."""

import json
from pathlib import Path

import pandas as pd
import polars as pl

from mmlfit import histogram
from mmlfit.cli import main


def test_the_command(capsys, tmp_path):
    nile = str(Path(__file__).parents[2] / "examples" / "nile.csv")
    assert main(["histogram", nile, "--json", "--plot", str(tmp_path / "a.png")]) == 0
    found = json.loads(capsys.readouterr().out)
    assert {3, 4, 5} <= {candidate["bins"] for candidate in found["candidates"]}
    assert found["counts"] == histogram(pd.read_csv(nile)["flow"])[0].tolist()
    (path := tmp_path / "tally.csv").write_text("size,seen\n-1,5\n0,500\n1,480\n2,20\n")
    words = ["histogram", str(path), "--weights", "seen", "--range", "-0.5", "2.5"]
    assert main([*words, "--out", str(tmp_path / "a.csv")]) == 0
    assert "1,000 values in 2 bins" in capsys.readouterr().out
    assert pl.read_csv(tmp_path / "a.csv")["count"].to_list() == [980, 20]
    path.write_text("size,seen\n1,5\n2,\n")
    assert main(words) == 2
    assert "row 3" in capsys.readouterr().err
