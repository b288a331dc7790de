"""Exports of other programs give their values in time order, or a refusal that names an option."""

import datetime
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.formats import reading
from hmmlab.formats.data import Request

SALES = [12, 9, 31, 28, 11, 10, 33, 30, 8, 14, 29, 35]
DAYS = [datetime.date(2021, 12, 26) + datetime.timedelta(n) for n in range(12)]
NUMBERS = {"kinds": ["numbers"], "n_columns": 1}
REQUESTS = [{}, {"columns": ["sales"]}, NUMBERS, NUMBERS | {"fitted_columns": ["sales"]}]
MODEL = hl.HMM([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], hl.Gaussian([10, 30], [9, 9]), states=["low", "high"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="x.csv", **request):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return reading.read(name, Request(**request))


def refusal(content, name="x.csv", **request):
    with pytest.raises(hl.HMMError) as caught:
        read(content, name, **request)
    return str(caught.value)


@pytest.fixture
def hmmlab(capsys):
    hl.save(MODEL, "model.json")

    def run(line, status=0):
        returned, (out, err) = main(line.split()), capsys.readouterr()
        assert returned == status, err
        return out, err

    return run


def table(row="{day},{x}", head="date,sales", foot="", middle="", backwards=False):
    rows = [row.format(day=day, x=x, n=n, m=n + 140) for n, (day, x) in enumerate(zip(DAYS, SALES))]
    rows = rows[::-1] if backwards else rows
    return "\n".join([*filter(None, [head, *rows[:6], middle, *rows[6:], foot]), ""])


LOGGER = '"TOA5","Hut","CR1000","7","x"\n"TIMESTAMP","RECORD","sales"\n"TS","RN","kg"\n"","","Smp"'
EXPORTS = {
    **{f"{word!r} at the foot": table(foot=f"{word},99") for word in ("Total 2020", "Summe", "", "合計", "2021 Total")},
    **{f"{label} in the middle": table(middle=f"{label},101") for label in ("Subtotal", "Total 2021", "Dec Total")},
    "a total without dates": table("r{n},{x}", "row,sales", "Summe,250"),
    "a total under a bare year": table(foot="2021,9"),
    "HOBO": table("{n},{day:%m/%d/%y} 01:00:00 PM,{x},,", '"Plot Title: 7"\n"#","Date Time","sales","",""'),
    "year, month and day": table("{day.year},{day.month},{day.day},{x}", "year,month,day,sales"),
    "a total among months": table("{day:%Y},{day:%b},{x}", "year,month,sales", middle="2021,Total,101"),
    "a total below a counter": table("{n},{x}", ",sales", "Gesamt,250"),
    "a total under any label, below a counter": table("{n},{x}", ",sales", "Yhteensä,77"),
    "a few missing dates": table().replace("2021-12-28", "").replace("2022-01-03", "NA"),
    "tied dates": table("{day:%m/01/%Y},{x}"),
    "trials that start again": table("{n},{x}", "trial,sales").replace("\n10,", "\n0,").replace("\n11,", "\n1,"),
    "dates and times of day, newest first": table("{day:%Y-%m}-01,{n}:30,{x}", "date,time,sales", backwards=True),
    "numbered weeks, newest first": table("Week {m},{x}", "week,sales", backwards=True),
    "German months, newest first": table("{day:%d. %b %Y};{x}", "Datum;sales", backwards=True).replace("Dec", "Dez"),
    "notes with commas": table(foot="\nSource: shop, till 2, by hand\nAll rights reserved"),
    "write.table": table('"{m}" "{day}" {x}', '"date" "sales"'),
    "write.table of one column": table('"{m}" {x}', '"sales"'),
    "write.table with commas": table('"{m}","{day}",{x}', '"date","sales"'),
    "write.table without quotes": table("{m} {day} {x}", "date sales"),
    "write.table without row names": table("{x}", '"sales"'),
    "yfinance": table(head="Price,sales\nTicker,ACME\nDate,"),
    "a logger": table('"{day} 00:00:00",{n},{x}', LOGGER),
    "plain units": table(head="date,sales\nday,kg"),
    "groups above": table(head="When,Shop\ndate,sales"),
    "a table of facts above": table(head="latitude,longitude,height\n52.5,13.4,38\n\ndate,sales"),
    "FRED": table(head="observation_date,sales"),
    "dollars": table("{day},${x}.00"),
    "dollars with a space": table("{day},US$ {x}"),
    "euros": table("{day};{x},00 €", "date;sales"),
    "per cent": table("{day},{x}%"),
    "millimetres": table("{day},{x} mm"),
    "millimetres alone": table("{x} mm", "sales"),
    "degrees with decimal commas alone": table("{x},0 °C", "sales"),
    **{
        f"{form}, newest {'first' if backwards else 'last'}": table(f'"{{day:{form}}}",{{x}}', backwards=backwards)
        for form in ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b-%Y", "%Y%m%d",
                     "%Y/%m/%d %H:%M", "%Y年%m月%d日", "%y-%m-%d", "%Y-%j", "%Y-%m-%d %H:%M:%S UTC", "%d-%b",
                     "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d 00:00:00-05:00", "%A, %B %d, %Y", "%d%b%Y")
        for backwards in (False, True)
    },
    "years, newest first": table("20{m},{x}", "Jahr,sales", backwards=True).replace("\n201", "\n19"),
    "Unix times, newest first": table("1600000{m},{x}", "ts,sales", backwards=True),
    "a counter, newest first": table("{n}.5,{x}", "time (s),sales", backwards=True),
    "times of day, newest first": table("{n}:30,{x}", "time,sales", backwards=True),
}  # fmt: skip


@pytest.mark.parametrize("name", ["x.csv", "x.txt"])
@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_gives_its_values_in_time_order(form, name):
    for request in REQUESTS:
        data = read(EXPORTS[form], name, **request)
        assert (data.values.tolist(), data.columns) == (SALES, ["sales"]), request


@pytest.mark.parametrize(
    ("content", "asked", "message"),
    [
        (
            table(middle=",101"),
            {},
            "line 8: '' in column 'date' is no time; delete the row, or keep it with --file-order",
        ),
        (table(middle="Delsumma,101"), {}, "line 8: 'Delsumma' in column 'date' is no time"),
        (table(middle="2021-11-01,5"), {}, "line 8: '2021-11-01' in column 'date' is out of order"),
        (
            table() + table(head=""),
            {},
            "line 14: '2021-12-26' in column 'date' is out of order; pass --sequence-column",
        ),
        (table("{n},{x}", "t,sales") + table("{n},{x}", ""), {}, "line 14: '0' in column 't' is out of order"),
        ("date,x\n01/02/2020,1\n02/01/2020,2\n", {}, "does not show the order of rows; pass --file-order"),
        (table("{day}/{day},{x}", backwards=True), {}, "does not show the order of rows; pass --file-order"),
        (
            "d,x\n" + "".join(f"{DAYS[0] + datetime.timedelta(n - 3 * (n == 1501)):%m/%d/%Y},1\n" for n in range(3000)),
            {},
            "line 1503: '02/01/2026' in column 'd' is out of order",
        ),
        ("t,x\n" + "".join(f"{5 * n % 12},{x}\n" for n, x in enumerate(SALES)), {}, "in column 't' is out of order"),
        ("t,x\n2020-10-24 00:00,1\n2020-10-25 14:45,5\n2020-10-25 14:00,3\n2020-10-26 00:00,2\n", {}, "out of order"),
        (table(middle="Second week,"), {}, "line 8: 'Second week' in column 'date' is no time"),
        (table("{m},{x}", "no,sales", middle="Delsumma,7"), {}, "line 8: 'Delsumma' in column 'no' is no time"),
        (table("{x}", "sales", "250"), {}, "line 14: '250' in column 'sales' is the sum of the rows above"),
        (
            table("shop {n},${x}", "shop,sales", "Delsumma,$149", "Delsumma,$101"),
            {"columns": ["sales"]},
            "line 8: '$101' in column 'sales' is the sum of the rows above; delete the row",
        ),
        (table("{m},{x}", "sales"), {}, "line 2: '140,12' may be two integers or one decimal number; pass --delimiter"),
        ("sky,x\ndry,ND\nwet,1.5\ndry,2\nwet,4\n", {"columns": ["x"]}, "line 2: 'ND' in column 'x' is not a number"),
        (
            "trial,t,x\n" + "".join(f"{n // 4},{n % 4},{x}\n" for n, x in enumerate(SALES)),
            {"columns": ["x"]},
            "'trial' may",
        ),
        (table("{x}", "0"), {}, "'0' may name the columns"),
        (table("{day},7,{x}\n{day},9,{n}", "date,station,x"), {}, "--sequence-column 'station'"),
        (
            table("{day},{x} mm", middle="2021-12-31,2 cm"),
            {},
            "line 8: '2 cm' in column 'sales' is not a number in 'mm'",
        ),
        (table("{day},{x}K", middle="2021-12-31,950"), {}, "line 8: '950' in column 'sales' is not a number in 'K'"),
        (table(middle="2021-12-31,12a"), {}, "line 8: '12a' in column 'sales' is not a number"),
        ("date;x\n2020-01-01;70\n2020-01-02;1.220\n", {}, "'1.220' in column 'x' may have a decimal mark"),
        ("date\tx\n2020-01-01\t70\n2020-01-02\t1.220\n", {}, "pass --decimal"),
        ("0,1,2\n4,7,1\n3,3,9\n", {}, "'0', '1', '2' may name the columns"),
        ("400,410,450\n0.5,0.25,0.1\n0.4,0.2,0.3\n", {}, "may name the columns"),
        ("name,2020,2021\na,7,1\nb,3,9\n", {}, "may name the columns"),
        ("x\n" + "".join(f"code{n}\n" for n in range(30)), {"kinds": ["labels"]}, "occur once, so they are no symbols"),
        ("ID,step\n" + "a,1.5\nb,2\n" * 3, {"columns": ["step"]}, "--sequence-column 'ID' if so, or --one-sequence"),
        ("birdID,step\n" + "7,1.5\n9,2\n" * 3, NUMBERS, "--sequence-column 'birdID'"),
        ("bear,step\n" + "Ada,1.5\n" * 6 + "Bo,2\n" * 6, {"columns": ["step"]}, "--sequence-column 'bear'"),
        (table("{day},A,{x}\n{day},B,{n}", "date,ticker,x"), {"columns": ["x"]}, "--sequence-column 'ticker'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubt_is_a_refusal_that_names_the_cause(content, asked, message):
    assert message in refusal(content, **asked)


@pytest.mark.parametrize(
    ("content", "asked", "expected"),
    [
        ("date;sales;price\n2020-01-01;70;2,5\n2020-01-02;1.220;3\n", {"columns": ["sales"]}, [70, 1220]),
        ("sales\tprice\n70\t2,5\n1.220\t3\n", {"columns": ["sales"]}, [70, 1220]),
        ('sales,price\n70,2.5\n"1,220",3\n', {"columns": ["sales"]}, [70, 1220]),
        ("sales;price\n70;2.5\n1.225;3\n", {"columns": ["sales"]}, [70, 1.225]),
        ('x,y\n"$1,250.50",1\n-$3.25,1\n($4.00),2\n$-1,2\n0,7\n', {"columns": ["x"]}, [1250.5, -3.25, -4, -1, 0]),
        ("x\n0\n0\n0\n13 mm\nNA\n", {}, [0, 0, 0, 13, np.nan]),
        ("x\n1.5\n-999.0\n2\nND\n", {"missing": ["-999", "ND"]}, [1.5, np.nan, 2, np.nan]),
        ("date,x\n2020-01-03,1\n,5\n2020-01-01,3\n", {"file_order": True}, [1, 5, 3]),
        (
            "d,x\n" + "".join(f"1/1/{y % 100:02},{y % 7}\n" for y in range(1950, 2050, 9)),
            {},
            np.arange(1950, 2050, 9) % 7,
        ),
        (table() + table(head=""), {"one_sequence": True}, SALES * 2),
        (
            "word,n\nthe,1\ntotal,4\nsum,3\nof,2\nthe,7\nmean,1\nis,0\n",
            {"columns": ["word"]},
            ["the", "total", "sum", "of", "the", "mean", "is"],
        ),
        ("weed\n\ndry\ndry\n", {}, [None, "dry", "dry"]),
        ("x,y\n-,-\n1.5,2\n0.5,7\n", {"columns": ["x"]}, [1.5, 0.5]),
        ("year,x\n2020,1\n,5\n,2\n2021,3\n,9\n,4\n", {}, [1, 5, 2, 3, 9, 4]),
        (table("0.{x},{n}", "time,x"), {"columns": ["x"]}, range(12)),
        ("position,x\n9.1,1\n7.5,5\n4.2,3\n0.3,2\n", {"columns": ["x"]}, [1, 5, 3, 2]),
        (table("{x}", "sales", "250"), {"file_order": True}, [*SALES, 250]),
        ("hour,x\n21,3\n16,5\n8,0\n9,1\n4,4\n", {"columns": ["x"]}, [3, 5, 0, 1, 4]),
        ("My data\n\n1;4\n2;1\n1;7\n", {"columns": ["2"]}, [4, 1, 7]),
        (table("{m},{x}", "sales"), {"delimiter": ","}, SALES),
        ("quarter,rate,inf\n1954Q3,1.5,\n1954Q4,2.5,4\n", {}, [[1.5, np.nan], [2.5, 4]]),
        ("ID,x\na,1\nb,5\na,3\n", {"one_sequence": True}, [1, 5, 3]),
        ("ID,x\na,1\na,5\na,3\n", {}, [1, 5, 3]),
        ("q,x\n2021Q1,3\n2020Q4,2\n2020Q3,7\n", {}, [7, 2, 3]),
        ("q,x\nQ1 2021,3\nQ4 2020,2\nQ3 2020,7\n", {}, [7, 2, 3]),
        ("year,month,x\n2021,1,3\n2021,2,9\n2020,1,7\n2020,2,4\n", {"columns": ["x"]}, [7, 4, 3, 9]),
        ("year,month,x\n2021,2,9\n2021,1,3\n2020,2,4\n2020,1,7\n", {"columns": ["x"]}, [7, 4, 3, 9]),
        (
            "g,day,x\na,2020-01-02,1\nb,2020-01-02,2\na,2020-01-01,3\nb,2020-01-01,7\n",
            {"sequence_column": "g"},
            [3, 1, 7, 2],
        ),
        ("t,x\n2020-10-24 00:00,1\n2020-10-25 02:45,5\n2020-10-25 02:00,3\n2020-10-26 00:00,2\n", {}, [1, 5, 3, 2]),
        (
            "Price,Close,High\nTicker,ACME,ACME\nDate,,\n2020-01-02,1.5,2\n2020-01-03,3,4\n",
            {"columns": ["Close"]},
            [1.5, 3],
        ),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n2020-01-02,1.5,2\n2020-01-03,3,4\n", {"columns": ["B"]}, [2, 4]),
    ],
)
def test_values(content, asked, expected):
    np.testing.assert_array_equal(read(content, **asked).values, expected)


@given(
    values=st.lists(st.integers(-50_000, 50_000), min_size=6, max_size=15),
    style=st.sampled_from(["{:.2f}", "${:,.2f}", "{:.2f}%", "{:,.2f} kWh"]),
    european=st.booleans(),
    date=st.sampled_from(["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y"]),
    backwards=st.booleans(),
    above=st.sampled_from(["", "Meter 4\n\n", "Site;Hut\nSerial;1207\n\n"]),
    below=st.sampled_from(["", "Total;17\n", "\nExported by hand\n"]),
)
def test_habits_combine(values, style, european, date, backwards, above, below):
    cells = [style.format(value / 4).translate(str.maketrans(".,", ",.") if european else {}) for value in values]
    rows = [f"{DAYS[0] + datetime.timedelta(n):{date}};{cell}\n" for n, cell in enumerate(cells)]
    data = read(above + "day;x\n" + "".join(rows[::-1] if backwards else rows) + below)
    assert data.values.tolist() == [value / 4 for value in values]


def test_na_is_a_label_among_codes_like_it_and_is_reported_either_way():
    codes, words = "c\nEU\nNA\nAS\nEU\n", "c\ndry\nNA\nwet\ndry\n"
    assert (read(codes).values.tolist(), "--missing NA" in read(codes).notes[0]) == (["EU", "NA", "AS", "EU"], True)
    assert (read(words).values[1], "--missing ''" in read(words).notes[0]) == (None, True)
    assert (read(codes, missing=["NA"]).values[1], read(words, missing=[""]).values[1]) == (None, "NA")


@pytest.mark.parametrize("comment", ["", ";a comment\n", "\n# made by hand\n"])
@pytest.mark.parametrize("name", ["x.txt", "x.seq"])
def test_fasta_under_any_name(name, comment):
    assert read(f"{comment}>a\n;more\nACGT acgt\n", name).values.tolist() == [*"ACGTACGT"]


def test_fasta_tells_proteins_from_bases():
    assert read(">p\nMKNSTARGDNWYHVC\n", "x.fa").values.tolist() == [*"MKNSTARGDNWYHVC"]
    assert read(">p\nGANGA\n", "x.fa", kinds=[tuple("AGKN")]).values.tolist() == [*"GANGA"]
    assert "--alphabet" in refusal(">p\nGAGAGSGAGAGS\n", "x.fa")
    assert read(">p\nGAGAGS\n", "x.fa", alphabet="protein").values.tolist() == [*"GAGAGS"]
    assert read(">p\nGAGAGS\n", "x.fa", alphabet="dna").values.tolist() == [*"GAGAG", None]
    assert read(">r\nACGu\n", "x.fa", kinds=[tuple("ACGT")]).values.tolist() == [*"ACGT"]
    assert read(">d\nACGT\n", "x.fa", kinds=[tuple("ACGU")]).values.tolist() == [*"ACGU"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("My genes\n>a\n" + "ACGT" * 6, "line 1: a FASTA record must start with '>'"),
        ("LOCUS       X\nORIGIN\n", "GenBank"),
        ("fixedStep chrom=chr1 start=1 step=10\n1.5\n2\n", "wiggle"),
        ('{"x": [1, 2]}', "JSON"),
        ("a b\n1.5 2\n3 4 5 6\n7.5 8\n2 1\n", "line 3: the header has 2 cells"),
        ("sky ground\nsun dry\nrain wet\nsun dry\n", "pass --format table, words or characters"),
        ("x\n1.5\nlow\n2.5\n3.5\n", "'low' in column 'x' is not a number"),
    ],
)
def test_no_failed_guess_falls_back_to_characters(content, message):
    assert message in refusal(content, "x.txt")


def test_words_between_spaces_are_a_table_once_a_column_is_named():
    assert read("sky ground\nsun dry\nrain wet\n", "x.txt", columns=["ground"]).values.tolist() == ["dry", "wet"]


def test_a_column_of_dna_strings_is_a_sequence_a_row():
    data = read("Name,Sequence\none,ACGTACGTN\ntwo,ggccggcc\n", columns=["Sequence"])
    assert (data.values.tolist(), data.lengths.tolist()) == ([*"ACGTACGT", None, *"GGCCGGCC"], [9, 8])
    assert data.names() == ["one", "two"]


def test_a_sample_of_a_column_named_sequence_reads_back(hmmlab):
    Path("x.csv").write_text("Name,Sequence\none,ACGTACGTA\ntwo,GGCCGGCC\n")
    hmmlab("fit x.csv --column Sequence --states 1 --out m.json")
    assert "17 bases in 2 sequences" in hmmlab("score m.json x.csv")[1]
    hmmlab("sample m.json --length 3 --sequences 2 --out s.csv")
    assert "6 steps of 'Sequence' in 2 sequences" in hmmlab("score m.json s.csv")[1]


BINS = [("chr1", 0, 9), ("chr1", 1000, 11), ("chr1", 2000, 30), ("chr1", 9000, 31), ("chr2", 5000, 29)]


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("x.bedGraph", 'track type=bedGraph name="a b"\n', "{0}\t{1}\t{2}\t{3}"),
        ("x.txt", "browser position chr1:1-9\ntrack type=bedGraph name=a x=b\n", "{0} {1} {2} {3}"),
        ("x", "", "{0}\t{1}\t{2}\t{3}"),
        ("x.tsv", "#chrom\tstart\tend\tdepth\n", "{0}\t{1}\t{2}\t{3}"),
        ("x.csv", "seqnames,start,end,score\n", "{0},{1},{2},{3}"),
    ],
)
def test_bed_keeps_the_coordinates_of_bins_and_their_gaps(hmmlab, name, head, row):
    Path(name).write_text(head + "".join(row.format(c, start, start + 1000, x) + "\n" for c, start, x in BINS))
    bed = "chr1\t0\t2000\tlow\nchr1\t2000\t3000\thigh\nchr1\t9000\t10000\thigh\nchr2\t5000\t6000\thigh\n"
    assert hmmlab(f"decode model.json {name} --bed")[0] == bed


@pytest.mark.parametrize("content", ["chr1\t7\t9\nchr1\t8\t10\n", "chr,start,end,x\nchr1,7,7,9\nchr1,8,8,10\n"])
def test_positions_from_one_become_bed(hmmlab, content):
    Path("x.txt").write_text(content)
    assert hmmlab("decode model.json x.txt --bed")[0] == "chr1\t6\t8\tlow\n"


FRAME = pl.DataFrame({"date": DAYS, "sales": [x / 7 if x != 9 else None for x in SALES]})


@pytest.mark.parametrize("writer", ["polars", "pandas", "Excel", "Excel, titled"])
def test_parquet_and_excel_give_every_digit(writer):
    file = io.BytesIO()
    if writer == "polars":
        FRAME.with_columns(pl.col("date").cast(pl.Datetime("ns", "UTC"))).reverse().write_parquet(file)
    elif writer == "pandas":
        pd.DataFrame(FRAME.to_dict(as_series=False), index=range(140, 116, -2)).sample(frac=1).sort_values(
            "date"
        ).to_parquet(file)
    else:
        pytest.importorskip("fastexcel")
        FRAME.reverse().write_excel(
            file, position="B3" if "titled" in writer else "A1", column_totals="titled" in writer
        )
    data = read(file.getvalue(), "unnamed")
    np.testing.assert_allclose(data.values, FRAME["sales"].to_numpy(), rtol=1e-15)  # Excel keeps 16 digits.
    assert (data.columns, data.place(0)) == (
        ["sales"],
        {"polars": "row 12", "pandas": "row 1", "Excel": "row 13"}.get(writer, "row 15"),
    )


def test_sheets_are_chosen_by_name_and_the_extra_is_named(monkeypatch):
    pytest.importorskip("fastexcel")
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as book:
        for sheet, values in {"a": [1.5, 2], "b": [3.5, 1e-12]}.items():
            pd.DataFrame({"x": values}).to_excel(book, sheet_name=sheet)
    assert "has the sheets 'a', 'b'; choose with --sheet" in refusal(file.getvalue(), "x.xlsx")
    assert read(file.getvalue(), "x.xlsx", sheet="b").values.tolist() == [3.5, 1e-12]
    assert "its sheets are 'a', 'b'" in refusal(file.getvalue(), "x.xlsx", sheet="c")
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    assert "pip install 'hmmlab[excel]'" in refusal(file.getvalue(), "x.xlsx")


def test_every_command_says_in_one_line_what_it_read(hmmlab):
    Path("x.csv").write_text(table(head="Shop 4\ndate,sales", foot="Total,250", middle="2021-12-31,"))
    line = "x.csv: 13 steps of 'sales' in 1 sequence; 1 missing value, the first on line 9; "
    line += "left out column 'date' and lines 1, 16\n"
    for command in ("score model.json", "decode model.json", "fit --states 1 --json", "fit --states 1 --out -"):
        assert hmmlab(f"{command} x.csv")[1] == line
    out, err = hmmlab("fit x.csv --states 1")
    assert (out.startswith(line), err) == (True, "")


def test_rows_with_the_newest_first_are_decoded_in_time_order_and_written_in_their_own(hmmlab):
    Path("up.csv").write_text(table())
    Path("down.csv").write_text(table(backwards=True))
    up, down = (hmmlab(f"decode model.json {name}.csv")[0].splitlines() for name in ("up", "down"))
    assert down[1:] == up[:0:-1]
    assert hmmlab("decode model.json down.csv --segments")[0].splitlines()[1] == "1,1,2,low,2021-12-26,2021-12-27"


def test_a_model_of_several_sequences_needs_them_told_apart(hmmlab):
    Path("x.csv").write_text("subject,x\n" + "a,1\na,4\nb,2\nb,8\n")
    hmmlab("fit x.csv --states 1 --sequence-column subject --out m.json")
    Path("y.csv").write_text("x\n1\n4\n2\n8\n")
    np.save("y.npy", [1.0, 4.0])
    for line in ("score m.json y.csv", "decode m.json y.npy", "compare m.json y.csv", "fit y.csv --start m.json"):
        assert "told apart by 'subject'" in hmmlab(line, 2)[1]
    assert "in 1 sequence" in hmmlab("score m.json y.csv --one-sequence")[1]
    hmmlab("sample m.json --length 5 --out s.csv")
    assert "5 steps of 'x' in 1 sequence" in hmmlab("score m.json s.csv")[1]


def test_columns_are_picked_by_the_names_in_the_model(hmmlab):
    model = hl.HMM([1], [[1]], hl.Gaussian([[0, 10]], [[1, 1]]), columns=["a", "=b"])
    hl.save(model, "m.json")
    Path("x.csv").write_text("=b,c,a\n10,5,0\n11,3,0\n")
    assert float(hmmlab("score m.json x.csv")[0]) == pytest.approx(-2 * np.log(2 * np.pi) - 0.5)
    hmmlab("sample m.json --length 3 --out s.csv")
    assert "3 steps of 'a', '=b'" in hmmlab("score m.json s.csv")[1]
    hmmlab("fit x.csv --states 1 --column c --column =b --missing -999 --out fitted.json")
    assert hl.load("fitted.json").columns == ("c", "=b")
    assert json.loads(Path("fitted.json").read_text())["source"] == {"format": "table", "missing": ["-999"]}


@pytest.mark.parametrize("line", ["fit - --states 2", "score model.json -", "compare -", "tag train - --out t.json"])
def test_closed_standard_input_gets_one_line(hmmlab, monkeypatch, line):
    monkeypatch.setattr(sys, "stdin", None)
    assert hmmlab(line, 2)[1] == f"hmmlab {line.split()[0]}: standard input is closed; name a file\n"
