import datetime
import functools
import gzip
import random

import numpy as np
import pytest

from interp_jax.data.readers import tables
from interp_jax.data.readers.columns import Columns
from interp_jax.data.readers.tables import read_table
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
    def times(*cells, time_format="auto"):
        rows = "".join(f"a;b;{cell}\n" for cell in cells)
        return parse_times(read(f"source;target;time\n{rows}")["time"], time_format)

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
        ("source|target|time\n1|2|3\nsource|target|time\n4|5|6\n", NAMES, [2, 4]),
        ("source,target,time\n1,2,3\n# checked,,\n# by me, by you, twice\n4,5,6", NAMES, [2, 5]),
        ("1,2,3\n#7,8,9\n4,5,6\n", (0, 1, 2), [1, 3]),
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
    counted = sum(entry["count"] for entry in table.attrs["left_out"])
    assert counted + 2 + isinstance(header[0], str) == len(text.splitlines())


@pytest.mark.parametrize("head", ["source,target,time\n", ""])
@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("firsts", [["#jax", "ann", "%off", "bo"], ["#a", "#b", "#c"]])
def test_a_marked_line_with_a_rows_cells_is_a_row(read, head, separator, firsts):
    rows = "".join(f"{first},bob,{day}\n" for day, first in enumerate(firsts))
    table = read((head + rows).replace(",", separator) + "# the end\n", min_columns=3)
    assert table.iloc[:, 0].tolist() == firsts


def test_quotes_between_tabs_may_be_text_and_a_quoted_cell_may_span_lines(read):
    firsts = ['"Al" Y', '"Heroes', "cy", '"Heroes']
    assert read("".join(f"{first}\tb\t1\n" for first in firsts))[0].tolist() == firsts
    assert read('source,target,note\n1,2,"a,\nb"\n3,4,c\n').note.tolist() == ["a,\nb", "c"]


def test_nodes_named_like_columns_make_no_header(read):
    assert len(read("ann,bob,1\nsource,target,2\nbob,cy,3\n")) == 3


def test_a_first_row_of_names_with_a_time_is_data(read):
    assert read("bob,ann,1\n7,8,2\n8,9,3\n")[0].tolist() == ["bob", "7", "8"]


@pytest.mark.parametrize("cell", ["007", "+7", "-0", "1.10", "1e3", "NA", "a#b", "9" * 20, "é 1"])
@pytest.mark.parametrize("rows_before", [1, 300])
@pytest.mark.parametrize(("end", "last"), [("\n", "\n"), ("\r\n", ""), ("\r", "\r")])
def test_text_stays_text(read, cell, rows_before, end, last):
    table = read(f"1,2,3{end}" * rows_before + f"{cell},2,3{last}")
    assert table[0].tolist() == ["1"] * rows_before + [cell]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("end", "rows", "skipped"),
    [
        ("-12,b\n\n\n", [["-12", "b"]], 2),
        ("\n2,b\n", [["2", "b"]], 1),
        ("# the end, at last, really\n", [], 1),
        ("source,target\n2,b", [["2", "b"]], 1),
        ('2,"b"\n', [["2", "b"]], 0),
        ("2,b\N{NO-BREAK SPACE}\n", [["2", "b"]], 0),
        ("07,b\n2\n", [["07", "b"], ["2", ""]], 0),  # one character more, and one fewer
        ("+7,b\n1e3,b\n", [["+7", "b"], ["1e3", "b"]], 0),
        ("0xFFFFFF,b\n", [["0xFFFFFF", "b"]], 0),  # as long as 16777215
        (f"{2**63},b\n", [[str(2**63), "b"]], 0),
    ],
)
def test_the_end_of_a_table_need_not_be_as_tidy_as_its_start(read, end, rows, skipped):
    table = read("source,target\n" + "1,a\n" * 300 + end)
    assert table.astype(str).to_numpy().tolist() == [["1", "a"]] * 300 + rows
    assert sum(entry["count"] for entry in table.attrs["left_out"]) == skipped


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
    monkeypatch.setattr(tables, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("source,target\n", "header but no rows"),
        ("1\n2\n", "at least 2 columns"),
        ("source,target,time\n1,2,3\n1,2,3,5\n", "line 3: more cells"),
        ('1,2\n"3,4\n5,6\n', "line 2 has a stray quote"),
        ('a,b,1\n"c,d,2\ne,f,3\ng",h,4\n', "line 2: a quote opens here"),
        ("source,target,time\n1,7,8,9\n2,7,8,9\n", "row names"),
        (b"1,2,3\n" * 3000 + b"\xe9,2,3\n", "not UTF-8"),
        (b"1,a,3\n" * 3000 + b"1,\xe9,3\n", "not UTF-8"),
        ("é,b\n".encode("latin-1"), "not UTF-8"),
    ],
    ids=range(10),
)
def test_bad_tables_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_are_found_whatever_their_case(read):
    columns = Columns(read("SOURCE,Target,Time Stamp (s)\n1,2,3\n"), "")
    assert columns.named(["t", "timestamp"]).tolist() == [3]
    assert columns.find(["weight"]) is None
    assert columns.left_out()[0]["reason"] == "not used: SOURCE, Target"
    with pytest.raises(InputError, match="named weight; it has SOURCE, Target, Time Stamp"):
        columns.named(["weight"])
    with pytest.raises(InputError, match="2 columns named time"):
        Columns(read("source,time,time\n1,2,3\n"), "").named(["time"])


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
        (["59:30", "1:00:10", "-0:05"], [3570, 3610, -5]),
        (["01:30.5", "02:00.25"], [90.5, 120.25]),
        (["11:40 AM", "12:00 PM", "1 pm", "12:10 a.m."], [42_000, 43_200, 46_800, 600]),
        (["90 s", "2min", "1h 30m", "-1 day"], [90, 120, 5400, -86_400]),
        (["0930", "0940", "0950", "1000", "1010", "1020"], list(range(34_200, 37_201, 600))),
        (["1995", "1999", "2000", "2010"], [1995, 1999, 2000, 2010]),
        (["0000", "0050", "0100", "0150", "0200"], [0, 50, 100, 150, 200]),
        (["1 234 567", "+5"], [1_234_567, 5]),
    ],
)
def test_numbers(times, cells, expected):
    found = times(*cells)
    assert (found.values.tolist(), found.dated) == (expected, False)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y"),
        *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y-%m-%dT01:00:00+01:00", "%Y:%m:%d 00:00:00"),
        *(
            "%m/%d/%Y 12:00 AM",
            "%d%m%Y",
            "%Y%m%d000000",
            "%Y%m%dT000000Z",
            "%d%b%Y",
            "%Y年%m月%d日",
        ),
        *("%a %b %d %Y 02:00:00 GMT+0200 (EET)", "%a %b %d 00:00:00 +0000 %Y", "%A, %B %dth, %Y"),
        *("%a, %d %b %Y 01:00:00 CET", "%Y-%m-%d 05:30+0530", "%Y%m%d00", "%d.%m.%Y, 0:00"),
    ],
)
def test_dates_are_days_since_1970(times, spelling):
    days = [datetime.date(2024, 2, 1), datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]
    found = times(*(day.strftime(spelling) for day in days))
    assert found.time_unit == "days"
    assert found.values.tolist() == [(day - datetime.date(1970, 1, 1)).days for day in days]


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
        (["24-01-31", "24-02-01"], "year first or last; set data.time_format"),
        (["13/01/05", "13/01/40", "14/01/75"], "either century"),
        (["2024-01-31 10:00+02:00", "2024-01-31 11:00"], "line 3: .* has no time zone"),
        (["2024-01-31 10:00 IST", "2024-01-31 11:00 JST"], "unknown time zone"),
        (["12:30", "1:00:10"], "hours and minutes, or minutes and seconds"),
        (["2.02312E+13"], "has lost digits"),
        (["998", "999", "1.000"], "line 4: '1.000' could hold decimals or thousands"),
        (["240129", "240130", "240131", "240201", "240202"], "a number or a date"),
        (["2023.10", "2023.11", "2023.12", "2024.01"], "a number or a date"),
        (["0920", "0947", "1003", "1031"], "a number or a time of day"),
        ([*(f"2024010{k}" for k in range(1, 9)), "0"], "line 10: '0' is not a number or a date"),
        (["March", "today"], "line 2: 'March' is not a number or a date"),
    ],
)
def test_bad_times_name_the_line_and_value(times, cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)


@pytest.mark.parametrize(
    ("cells", "time_format", "dates"),
    [
        (["31/01/65", "13/02/70", "01/03/85"], "auto", ["1965-01-31", "1970-02-13", "1985-03-01"]),
        (["12/31/99", "1/1/00"], "auto", ["1999-12-31", "2000-01-01"]),
        (["1520-01-01", "31 Jan 1600"], "auto", ["1520-01-01", "1600-01-31"]),
        (["20231231.0", "20240101.0"], "auto", ["2023-12-31", "2024-01-01"]),
        (["202312", "202401"], "auto", ["2023-12-01", "2024-01-01"]),
        (["Dec 2023", "2024-01", "2024Q2"], "auto", ["2023-12-01", "2024-01-01", "2024-04-01"]),
        (["01/02/2024"], "dmy", ["2024-02-01"]),
        (["01/02/2024"], "mdy", ["2024-01-02"]),
        (["240131", "240201"], "ymd", ["2024-01-31", "2024-02-01"]),
    ],
)
def test_short_early_and_settled_dates(times, cells, time_format, dates):
    expected = np.array(dates, "datetime64[D]").astype(float)
    assert times(*cells, time_format=time_format).values.tolist() == expected.tolist()


DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y")
DATES += ("%Y%m%d", "%m/%d/%y", "%d-%b-%y")
CLOCKS = (" %H:%M:%S", "T%H:%M:%S", " %I:%M:%S %p", " %H.%M.%S", " %H:%M:%S%z", "_%H%M%S")


def csv_line(separator, always_quoted, cells):
    def written(cell):
        quoted = always_quoted or separator in cell or '"' in cell
        return '"' + cell.replace('"', '""') + '"' if quoted else cell

    return separator.join(map(written, cells))


def test_a_table_in_any_spelling_reads_back_equal_or_is_refused(read):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        zone = datetime.timezone(datetime.timedelta(minutes=30 * rng.randrange(-20, 20)))
        spelling = rng.choice(DATES) + rng.choice(CLOCKS)
        start, span = rng.randrange(0, 2 * 10**9), rng.choice([10**4, 10**6, 10**8])
        seconds = [start + rng.randrange(span) for _ in range(rng.randrange(2, 9))]
        zone = zone if "%z" in spelling else datetime.UTC
        stamps = [datetime.datetime.fromtimestamp(s, zone).strftime(spelling) for s in seconds]
        ids = [rng.choice(["7", "007", "#a", "é b", "x,y", 'q"q', "NA", "%c"]) for _ in seconds]
        separator, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])

        line = functools.partial(csv_line, separator, rng.random() < 0.3)
        rows = [line([a, "b", stamp]) for a, stamp in zip(ids, stamps, strict=True)]
        rows.insert(rng.randrange(len(rows)), rng.choice(["", separator * 2, "# a note"]))
        above = rng.choice(["", "\ufeff", f"My edges{end}{end}", f"# made in 2024{end}"])
        table = read(above + end.join([line(NAMES), *rows]) + rng.choice(["", end]), min_columns=3)
        assert table.source.astype(str).tolist() == ids
        try:
            days = parse_times(table.time).values
        except InputError:
            refused += 1
            assert "/%" in spelling
        else:
            assert (days * 86_400).round().tolist() == seconds, stamps
    assert refused < 30
