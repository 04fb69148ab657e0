"""What the reader's tests share."""

import io

import xlsxwriter

from mmlfit.tables.reading.series import read_series


def series(table, **choices):
    data = read_series(table, **choices)
    return data.time_series(data.panel.times).to_list(), data.panel.values[:, 0].tolist()


def by_series(table, **choices):
    """Each series' values by their times as text, without the gaps."""
    data = read_series(table, **choices)
    assert not data.panel.faults
    return {
        one.id: {
            str(time): value
            for time, value in zip(data.time_series(one.times), one.values[:, 0], strict=True)
            if value == value
        }
        for one in map(data.panel.__getitem__, range(len(data.panel)))
    }


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()
