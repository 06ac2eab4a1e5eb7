"""A small clean table, and what it must be read as."""

from datetime import date

import polars as pl
import xlsxwriter

CLEAN = """site,mass,seen,count
Gävle,1250.5,2020-01-31,3
Lund,-39.25,2020-02-03,4
Gävle,,2021-12-01,7
Lund,8.0,2019-06-15,4
"""
EXPECTED = pl.DataFrame(
    {
        "site": ["Gävle", "Lund", "Gävle", "Lund"],
        "mass": [1250.5, -39.25, None, 8.0],
        "seen": [date(2020, 1, 31), date(2020, 2, 3), date(2021, 12, 1), date(2019, 6, 15)],
        "count": [3, 4, 7, 4],
    }
)


def as_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path
