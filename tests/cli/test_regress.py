"""``mmlfit regress``, as a user runs it."""

import json

import numpy as np
import polars as pl
import pytest

from mmlfit.cli import main


@pytest.fixture
def run(tmp_path, capsys):
    def run(columns, *flags, new=None, status=0):
        pl.DataFrame(columns).fill_nan(None).write_csv(tmp_path / "data.csv")
        if new is not None:
            pl.DataFrame(new).write_csv(tmp_path / "new.csv")
            flags += ("--predict", tmp_path / "new.csv")
        assert main(["regress", str(tmp_path / "data.csv"), *map(str, flags)]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in flags and not status else out, err

    return run


def houses(n=150):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(40, 200, n).round(), rng.choice(["Ash", "Elm", "Oak"], n)
    price = 50 + 2 * area + 40 * (town == "Oak") + rng.normal(0, 5, n)
    noise = {f"noise {j}": rng.standard_normal(n) for j in range(4)}
    return {"area": area, "town": town, **noise, "price": price}


def new_houses(**columns):
    return {**{f"noise {j}": [0.0, 0.0] for j in range(4)}, **columns}


def test_a_linear_table(run):
    answer, _ = run(houses(), "--target", "PRICE", "--json")
    assert answer["effects"]["area"]["slope"]["value"] == pytest.approx(2, abs=0.03)
    assert answer["selected"] == ["area", "town"]
    assert answer["coef"]["area"] == pytest.approx(2, abs=0.03)
    assert answer["coef"]["town=Oak"] - answer["coef"]["town=Ash"] == pytest.approx(40, abs=3)
    assert {one["family"] for one in answer["candidates"]} == {
        "additive",
        "sparse",
        "dense",
        "network",
    }
    assert sum(one["weight"] for one in answer["candidates"]) == pytest.approx(1)
    text, _ = run(houses(), "--target", "price")
    assert "Columns that matter: 'area', 'town'" in text


def test_a_code_for_no_value_does_not_flatten_a_coefficient(run):
    table = houses(400)
    table["area"][:2] = -9999
    answer, notes = run(table, "--target", "price", "--json")
    assert answer["coef"]["area"] == pytest.approx(2, rel=0.05)
    assert answer["limits"] == {"area": [table["area"][2:].min(), table["area"].max()]}
    assert "'area' held within" in notes


def test_a_curve_is_described_as_one(run):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 150)
    table = {"x": x, "other": rng.standard_normal(150), "y": x**2 + rng.normal(0, 0.3, 150)}
    answer, _ = run(table, "--target", "y", "--json", new={"x": [0, 2], "other": [0, 0]})
    assert answer["effects"]["x"]["shape"] == "curved"
    assert answer["selected"] == ["x"]
    assert answer["predictions"]["prediction"] == pytest.approx([0, 4], abs=0.3)
    answer, _ = run(table, "--target", "y", "--json", "--model", "linear")
    assert answer["selected"] == []


def test_new_rows_are_scored_and_saved(run, tmp_path):
    new = new_houses(town=["Oak", "=1+1"], area=[100, 100], ref=["007", "008"])
    flags = "--out", tmp_path / "out.csv", "--plot", tmp_path / "plot.png", "--level", 80
    _, notes = run(houses(), "--target", "price", *flags, new=new)
    saved = pl.read_csv(tmp_path / "out.csv", schema_overrides={"ref": pl.String})
    assert saved["ref"].to_list() == ["007", "008"]
    assert saved["prediction"].to_list() == pytest.approx([290, 250 + 40 / 3], abs=4)
    assert saved["hi-80"][0] - saved["lo-80"][0] == pytest.approx(2 * 1.28 * 5, rel=0.2)
    assert "'=1+1' in row 3" in notes
    assert (tmp_path / "plot.png").stat().st_size > 10_000


def test_missing_cells_keep_their_rows(run):
    table = houses()
    table["area"][:3], table["price"][10] = np.nan, np.nan
    table["town"] = [*table["town"][:-2], None, "NA"]
    answer, notes = run(table, "--target", "price", "--json", "--model", "linear")
    assert (answer["n"], answer["missing"]) == (149, {"area": 3, "town": 2})
    assert {"area (missing)", "town (missing)"} <= set(answer["coef"])
    assert "5 missing cells in 'area', 'town'" in notes
    assert "1 row with no 'price'" in notes


def test_a_rare_spelling_joins_the_usual_one(run):
    table = houses() | {"gene": ["AA", "aa"] * 75}
    table["town"] = [table["town"][0].upper() + ".", *table["town"][1:]]
    new = new_houses(town=["oak", "Oak"], area=[100, 100], gene=["AA", "AA"])
    answer, notes = run(table, "--target", "price", "--json", "--model", "linear", new=new)
    features = [name for name in answer["coef"] if "=" in name]
    assert features == ["town=Ash", "town=Elm", "town=Oak", "gene=aa"]
    assert len(set(answer["predictions"]["prediction"])) == 1
    assert "read 'oak' as 'Oak'" in notes


@pytest.mark.parametrize("labels", [["None", "average"], [0, 1], [0, 1, 2], ["a", "b", "c"]])
def test_a_class_target_is_recognised(run, labels):
    table = houses()
    steps = np.linspace(130, 490, len(labels) + 1)[1:-1]
    table["price"] = np.array(labels)[np.digitize(table["price"], steps)]
    new = new_houses(town=["Ash", "Oak"], area=[40, 200])
    answer, _ = run(table, "--target", "price", "--json", new=new)
    assert answer["classes"] == sorted(map(str, labels))
    assert answer["predictions"]["prediction"] == [str(labels[0]), str(labels[-1])]
    assert answer["predictions"][f"p({labels[0]})"][0] > 0.9
    assert answer["selected"][0] == "area"


def test_small_counts_are_counts_where_that_is_shorter(run):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 300)
    visits = rng.poisson(np.exp(x - 0.5))
    assert set(visits) == set(range(visits.max() + 1))
    answer, _ = run({"x": x, "visits": visits.clip(0, 8)}, "--target", "visits", "--json")
    assert (answer["classes"], answer["scale"]) == (None, "counts")


def test_wild_targets_are_named_by_their_rows_in_the_file(run):
    table = houses()
    table["price"][[3, 40]] = 99_999
    answer, _ = run(table, "--target", "price", "--json")
    assert answer["wild_rows"] == [5, 42]
    assert answer["coef"]["area"] == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(
    ("trained", "new", "status"),
    [
        ("{} kg", "4500 g", 2),
        ("{}", "10.0%", 2),
        ("{}%", "0.1", 2),
        ("{} kg", "10", 0),
        ("{}", "$10", 0),
    ],
)
def test_new_rows_in_another_unit_are_refused(run, trained, new, status):
    table = {"x": [trained.format(x) for x in range(1, 21)], "y": np.arange(1, 21) * 2.5}
    answer, notes = run(table, "--target", "y", "--json", new={"x": [new]}, status=status)
    if status:
        assert f"{new!r} in row 2" in notes
    else:
        assert answer["predictions"]["prediction"] == pytest.approx([25])


def test_flags_settle_what_columns_hold(run):
    table = houses() | {"rooms": np.arange(150) % 3}
    flags = "--json", "--model", "linear", "--ignore", "town"
    assert run(table, "--target", "rooms", "--task", "numbers", *flags)[0]["classes"] is None
    answer, _ = run(table, "--target", "price", "--categories", "rooms", *flags)
    assert [name for name in answer["coef"] if "=" in name] == ["rooms=0", "rooms=1", "rooms=2"]


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["12years", "16years", "12years", "13-15years"],
        ["6", "7", "8", "<5"],
        ["$1", "$2", "$3", "$4 to $9"],
    ],
)
def test_numbers_with_bands_among_them_are_labels(run, labels):
    table, flags = houses(160) | {"band": labels * 40}, ("--json", "--model", "linear")
    table["price"][3::4] += 100
    new = new_houses(area=[100, 100], town=["Ash", "Ash"], band=[labels[0], labels[3]])
    answer, _ = run(table, "--target", "price", *flags, new=new)
    assert answer["predictions"]["prediction"] == pytest.approx([250, 350], abs=5)
    assert run(table, "--target", "band", *flags)[0]["classes"] == sorted(set(labels))


@pytest.mark.parametrize(("values", "odd"), [(3, "2o"), (100, "<1")])
def test_a_slip_or_a_detection_limit_does_not_make_numbers_labels(run, values, odd):
    table = houses() | {"dose": [odd] + [str(2 + row % values) for row in range(149)]}
    assert f"'{odd}' in row 2" in run(table, "--target", "price", status=2)[1]


def test_dates_are_days_and_labels_are_left_out(run):
    days = np.arange(0, 600, 10)
    table = {
        "id": np.arange(60)[::-1],
        "name": [f"row {day}x" for day in days],
        "same": ["yes"] * 60,
        "slip": ["Yes."] + ["yes"] * 59,
        "sold": (np.datetime64("2020-01-01") + days).astype(str),
        "y": days / 2 + np.random.default_rng(0).standard_normal(60),
    }
    answer, _ = run(table, "--target", "y", "--json", new={"sold": ["2020-01-21"]})
    assert list(answer["left_out"]) == ["id", "name", "same", "slip"]
    assert answer["coef"] == {"sold (days)": pytest.approx(0.5, abs=0.01)}
    assert answer["predictions"]["prediction"] == pytest.approx([10], abs=1)


@pytest.mark.parametrize(
    ("table", "new", "cause"),
    [
        ({"x": [1, 2, 4]}, None, "no column 'y'"),
        ({"y": [1.5, 2, 4.0]}, None, "no column is left"),
        ({"x": ["1", "2", "two", "5"], "y": [1, 3, 2, 7]}, None, "'two' in row 4"),
        ({"x": [1, 2, 4], "y": ["a", "a", "a"]}, None, "1 distinct value"),
        ({"x": range(6), "y": list("abcdef")}, None, "different in most rows"),
        ({"x": [1, 2, 4], "y": [1, 3, 7]}, {"z": [1]}, "new.csv has no column 'x'"),
    ],
)
def test_a_mistake_is_one_line(run, table, new, cause):
    out, notes = run(table, "--target", "y", new=new, status=2)
    assert not out
    assert cause in notes.splitlines()[-1]
