import datetime
import gzip

import numpy as np
import pytest

from interp_jax.data.readers import tables
from interp_jax.data.readers.tables import column, find_column, read_table
from interp_jax.data.readers.times import parse_times
from interp_jax.errors import InputError

NAMES = ("source", "target", "time")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, NAMES, **options)

    return read


@pytest.fixture
def times(read):
    def times(*cells):
        rows = "".join(f"a;b;{cell}\n" for cell in cells)
        return parse_times(column(read(f"source;target;time\n{rows}"), ["time"]))

    return times


@pytest.mark.parametrize(
    ("text", "header", "lines"),
    [
        ("source,target,time\n1,2,3\n4,5,6\n", NAMES, [2, 3]),
        ("\ufeffsource;target;time\r\n1;2;3\r\n4;5;6", NAMES, [2, 3]),
        ("source\ttarget\ttime\r1\t2\t3\r4\t5\t6\r", NAMES, [2, 3]),
        ("source target time\n 1  2\t3\n4 5 6 \n", NAMES, [2, 3]),
        ('"source", "target", "time"\n"1", "2", "3"\n4 , 5 , 6\n', NAMES, [2, 3]),
        ("Edges, 2024,\n,,\nsource,target,time\n\n1,2,3\n,,\n4,5,6\n\n", NAMES, [5, 7]),
        ("sep=;\nsource;target;time\n1;2;3\n4;5;6\n", NAMES, [3, 4]),
        ("source,target,time\n1,2,3,\n4,5,6,\n", NAMES, [2, 3]),
        ("# source target time\n1 2 3\n4 5 6\n", NAMES, [2, 3]),
        ("My own edges\nciting cited when\n1 2 3\n4 5 6\n", ("citing", "cited", "when"), [3, 4]),
        ("1,2,3\n4,5,6\n", (0, 1, 2), [1, 2]),
        ("My edges,,\n1,2,3\n4,5,6\n", (0, 1, 2), [2, 3]),
        ('# source and target "ids\n% x\n1\t2\t3\n# a, b\n4\t5\t6\n', (0, 1, 2), [3, 5]),
    ],
)
def test_layouts_give_the_same_cells(read, text, header, lines):
    table = read(text)
    assert table.astype(str).to_numpy().tolist() == [["1", "2", "3"], ["4", "5", "6"]]
    assert tuple(table.columns) == header
    assert {type(cells.name) for _, cells in table.items()} == {type(header[0])}
    assert table.index.tolist() == lines


def test_a_first_row_of_names_with_a_time_is_data(read):
    assert read("bob,ann,1\n7,8,2\n8,9,3\n")[0].tolist() == ["bob", "7", "8"]


@pytest.mark.parametrize("cell", ["007", "+7", "-0", "1.10", "1e3", "NA", "a#b", "9" * 20, "é 1"])
@pytest.mark.parametrize("rows_before", [1, 300])
def test_text_stays_text(read, cell, rows_before):
    table = read("1,2,3\n" * rows_before + f"{cell},2,3\n")
    assert table[0].tolist() == ["1"] * rows_before + [cell]


def test_plain_integers_stay_numeric_and_exact(read):
    table = read(f"0,a,{2**62 + 1}\n\n-10,b,100\n")
    assert table[0].dtype == table[2].dtype == np.int64
    assert table[2].tolist() == [2**62 + 1, 100]


def test_min_columns_tells_a_decimal_comma_from_a_separator(read):
    assert read("1 2 0,5\n3 4 1,5\n", min_columns=3)[2].tolist() == ["0,5", "1,5"]


def test_gzip_is_read_up_to_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "edges.txt.gz"
    path.write_bytes(gzip.compress(b"1 2 3\n" * 200_000))
    assert read_table(path).shape == (200_000, 3)
    monkeypatch.setattr(tables, "MAX_CHARACTERS", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("source,target\n", "header but no rows"),
        ("1\n2\n", "at least 2 columns"),
        ("source,target,time\n1,2,3\n1,2,3,5\n", "line 3: more cells"),
        ('1,2\n"3,4\n5,6\n', "cannot read"),
        ("é,b\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_bad_tables_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_are_found_whatever_their_case(read):
    table = read("SOURCE,Target,Time Stamp\n1,2,3\n")
    assert column(table, ["t", "timestamp"]).tolist() == [3]
    assert find_column(table, ["weight"]) is None
    with pytest.raises(InputError, match="named weight; it has SOURCE, Target, Time Stamp"):
        column(table, ["weight"])
    with pytest.raises(InputError, match="2 columns named time"):
        column(read("source,time,Time\n1,2,3\n"), ["time"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3", "-1", "3"], [3, -1, 3]),
        (["0.1", "1e3", "007"], [0.1, 1000, 7]),
        (["0,5", "1,250", "2", "0,5"], [0.5, 1.25, 2, 0.5]),
        (["1.234,5", "\N{MINUS SIGN}2"], [1234.5, -2]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1 234", "999"], [1234, 999]),
        (["0:01:30", "12:00"], [90, 43_200]),
    ],
)
def test_numbers(times, cells, expected):
    values, dates = times(*cells)
    assert (values.tolist(), dates) == (expected, False)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y"),
        *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y-%m-%dT01:00:00+01:00", "%Y:%m:%d 00:00:00"),
        "%m/%d/%Y 12:00 AM",
    ],
)
def test_dates_are_days_since_1970(times, spelling):
    days = [datetime.date(2024, 2, 1), datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]
    values, dates = times(*(day.strftime(spelling) for day in days))
    assert dates
    assert values.tolist() == [(day - datetime.date(1970, 1, 1)).days for day in days]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3: '01/02/2024' could have the day.*year-month-day"),
        (["31/01/2024", "01/31/2024"], "line 3: '01/31/2024' has the month first"),
        (["5", "1,234"], "line 3: '1,234' could hold decimals or thousands"),
        (["0.5", "1,5"], "line 3: '1,5' has a decimal comma"),
        (["1", "", "2"], "table.csv, line 3: '' is empty"),
        (["1", "nan"], "line 3: 'nan' is not a number"),
        (["2024-01-31", "2024-02-31"], "line 3: '2024-02-31' is not a number or a date"),
        (["March", "today"], "line 2: 'March' is not a number or a date"),
    ],
)
def test_bad_times_name_the_line_and_value(times, cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)
