from mmlfit.cli.printing import table_text


def test_numbers_keep_the_digits_in_which_they_differ():
    assert table_text({"x": [1e9 + 1, 1e9 + 2]}).split() == ["x", "1000000001", "1000000002"]
    assert table_text({"x": [1.5e-9, 2.25e-9]}).split() == ["x", "1.5e-09", "2.25e-09"]
    assert "70 more rows" in table_text({"x": range(100)})
