"""Archives, encodings, JSON, Parquet and workbooks."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import uuid
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from saved_tables import by_series, series, workbook

from mmlfit.tables.reading import sources
from mmlfit.tables.reading.series import read_series

TEXT = b"year,x\n2002,5\n2001,3\n"
ANSWER = ([2001, 2002], [3, 5])


def zipped(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def parquet(columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream)
    return stream.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda data: zipped(a=data)]


@pytest.mark.parametrize("pack", PACKERS)
def test_archives(table, monkeypatch, pack):
    assert series(table(pack(TEXT))) == ANSWER
    with pytest.raises(ValueError, match="not an archive or workbook"):
        table(pack(TEXT)[:-12])
    monkeypatch.setattr(sources, "_UNCOUNTED", 5)
    assert series(table(pack(TEXT))) == ANSWER
    monkeypatch.setattr(sources, "LARGEST_FILE", 5000)
    with pytest.raises(ValueError, match="expands past the limit"):
        table(pack(TEXT * 500))


def test_workbooks_and_parquet_have_the_same_limit(table, monkeypatch):
    monkeypatch.setattr(sources, "LARGEST_FILE", 20_000)
    for content in (workbook(a=[[1]] * 900), parquet({"x": np.zeros(20_000)})):
        with pytest.raises(ValueError, match="expands past the limit"):
            table(content)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the cap is not kept")
def test_an_archive_past_2_gb_is_refused_in_little_memory(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0\n" * 5 * 10**6) * 201)
    code = (
        "import resource, sys; from mmlfit.cli import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9));"
        "sys.exit(main(['histogram', 'a.gz']))"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "expands past the limit of 2 GB" in run.stderr


def test_of_several_files_in_an_archive_the_largest_is_read(table, capsys):
    archive = zipped(notes=b"x\n7", data=TEXT, **{"__MACOSX/._data": bytes(99)})
    assert series(table(archive)) == ANSWER
    assert "--sheet chooses among 'data', 'notes'\n" in capsys.readouterr().err
    assert series(table(archive, sheet="notes"))[1] == [7]


@pytest.mark.parametrize(
    "text",
    [
        '{"year": 2002, "x": 5, "tags": [1]}\n{"x": 3.0, "year": 2001}\n',
        '[\n {"year": "2002", "sold": {"x": 5}},\n {"year": "2001", "sold": {"x": 3}}\n]',
        '{"year": 2002, "x": "5"}\n\n{"year": 2001, "x": 3}',
    ],
)
def test_json(table, text):
    assert series(table(text)) == ANSWER
    with pytest.raises(ValueError, match="not JSON"):
        table(text[:-3])


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("shift-jis", "東京 大阪 京都 札幌 仙台 千葉 堺 津 柏 蕨 燕 旭 関 光 呉 萩 荘 中 倒 汎"),
        ("windows-1251", "Москва Казань Самара Омск Томск Ђаково Ѓорче Ќесе ђаково"),
    ],
)
def test_other_encodings(table, capsys, encoding, towns):
    rows = [f"{town},{year},1{year % 7}" for town in towns.split() for year in (2001, 2002)]
    content = "\n".join(["town,year,x", *rows]).encode(encoding)
    assert [*by_series(table(content, encoding=encoding))] == towns.split()
    assert "encoding" not in capsys.readouterr().err
    assert len(by_series(table(content))) == len(towns.split())
    assert "encoding is taken to be" in capsys.readouterr().err
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(ValueError, match=f"--encoding {wrong}"):
            table(content, encoding=wrong)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "step", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "B", "D", "h", "min"]
)
def test_parquet_with_pandas_periods(table, step):
    periods = pd.period_range("2020-02-05", periods=3, freq=step)
    read = table(pd.Series([1, 5, 2], periods, name="x").to_frame().to_parquet())
    np.testing.assert_array_equal(read_series(read).panel.times, periods.to_timestamp())


@pytest.mark.parametrize(
    "times",
    [
        pd.timedelta_range("1h", periods=3, freq="15min"),
        pd.date_range("2024-01-01", periods=3, freq="h", tz="+05:30"),
    ],
)
def test_parquet_keeps_durations_and_offsets(table, times):
    read, _ = series(table(parquet({"x": [1, 5, 2], "at": times[::-1]})))
    assert [*map(str, pd.Index(read))] == [*map(str, times)]


def test_parquet_keeps_its_ids(table):
    ids = [uuid.UUID(int=n) for n in (1, 1, 2, 2)]
    rest = {"year": [2001, 2002] * 2, "x": [1, 5, 2, 9]}
    content = parquet({"id": pa.array([id.bytes for id in ids], pa.binary(16)), **rest})
    assert [*by_series(table(content))] == [str(ids[0]), str(ids[2])]
    data = read_series(table(parquet({"id": [2**62 + id.int for id in ids], **rest})))
    assert data.keys["id"].equals(pl.Series([2**62 + 1, 2**62 + 2]), check_dtypes=True)


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v></v>", b"<v/>", b""])
def test_formulas_that_were_never_calculated(table, stored):
    book = zipfile.ZipFile(io.BytesIO(workbook(a=[["x", "y"], [1, "=A2*2"], [5, "=A3*2"]])))

    def storing(result):
        return zipped(
            **{n: book.read(n).replace(b"</f><v>0</v>", b"</f>" + result) for n in book.namelist()}
        )

    with pytest.raises(ValueError, match="from B2 on, were never calculated"):
        table(storing(stored))
    assert table(storing(b"<v>2</v>")).numbers("y").tolist() == [2, 2]
