"""Files as people save them give the values that were typed into them, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.formats import reading
from hmmlab.formats.data import Request

NAN = np.nan
LEVELS = [12.5, -3.75, 1250.25, 0.5]
NUMBERS = {"kinds": ["numbers"], "n_columns": 1}
WEATHER = {"kinds": [("Dry", "Damp", "Soggy")], "n_columns": 1}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, name="x.csv", **request):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return reading.read(name, Request(**request))

    return read


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


CLEAN = "year,level\n2001,12.5\n2002,-3.75\n2003,1250.25\n2004,0.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SINGLE = "level\n12.5\n-3.75\n1250.25\n0.5\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "    "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": 'year,level\n2001,"12,5"\n2002,"-3,75"\n2003,"1250,25"\n2004,"0,5"\n',
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "European thousands": EUROPEAN.replace("1250", "1.250"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Lake levels, 2001 to 2004\n\n" + CLEAN,
    "title with a comma, no gap": "Lake levels, in metres\n" + CLEAN,
    "padded title": "Lake levels;\n;\n" + EUROPEAN + ";\n;\n",
    "comments": "# Exported: 2018-11-11\n# Source: gauge 4\n" + CLEAN,
    "facts above": "Station,Alpha\nUnits,m\nElevation,120\n\n" + CLEAN,
    "capitals": CLEAN.replace("year,level", " YEAR , Level"),
    "units": CLEAN.replace("level\n", "level\n,(m)\n"),
    "dashes for units": CLEAN.replace("level\n", "level\n,-\n"),
    "blank rows at the end": CLEAN + "\n,\n \n\n",
    "blank rows inside": CLEAN.replace("2002", "\n  \n,\n2002"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on some rows": CLEAN.replace("12.5", "12.5,,"),
    "total and note": CLEAN + "Total,1259.5\n\nSource: the lake\n",
    "mean and spread": CLEAN + "Mean,314.875\nStd. dev.,623.6\n",
    "packed dates": "when,level\n20010131,12.5\n20010201,-3.75\n20010205,1250.25\n20010206,0.5\n",
    "Unix times": "ts,level\n1600000000,12.5\n1600000061,-3.75\n1600000119,1250.25\n1600000183,0.5\n",
    "R write.csv": '"","level"\n"1",12.5\n"2",-3.75\n"3",1250.25\n"4",0.5\n',
    "R write.csv2": '"";"level"\n"1";12,5\n"2";-3,75\n"3";1250,25\n"4";0,5\n',
    "R write.table": '"level"\n"1" 12.5\n"2" -3.75\n"3" 1250.25\n"4" 0.5\n',
    "R with tabs": "level\n1\t12.5\n2\t-3.75\n3\t1250.25\n4\t0.5\n",
    "pandas index": ",level\n0,12.5\n1,-3.75\n2,1250.25\n3,0.5\n",
    "numpy.savetxt": "# level\n1.25e+01\n-3.75e+00\n1.25025e+03\n5e-01\n",
    "one column": SINGLE,
    "one column of decimal commas": SINGLE.replace(".", ","),
    "one column with a title": "Lake levels\n" + SINGLE,
    "one column with comments": "# Exported: 2018-11-11\n# Source: gauge 4\n" + SINGLE,
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    for request in ({}, {"columns": ["level"]}, NUMBERS, NUMBERS | {"fitted_columns": ["level"]}):
        data = read(SAVED[form], **request)
        assert (data.values.tolist(), data.lengths.tolist()) == (LEVELS, [4]), request


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=2, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    comma=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Trial 3\n", "A title, with a comma\n\n"]),
    note=st.text('ab ,;"\n', max_size=5),
)
def test_numbers_come_back_bit_for_bit(read, rows, delimiter, comma, quoting, title, note):
    file = io.StringIO()
    cells = [[f"{value:.17e}".replace(".", "," if comma else ".") for value in row] for row in rows]
    table = [["a", "note", "b"], *([a, note, b] for a, b in cells)]
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(table)
    assert read(title + file.getvalue(), columns=["a", "b"]).values.tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(
    ("content", "request_", "expected"),
    [
        ("t,x\n1,1.5\n2,\n3,NA\n4,2\n5,\n", {}, [1.5, NAN, NAN, 2, NAN]),
        ("x\n1.5\n\n2\n\n\n", {}, [1.5, NAN, 2]),
        ('x\n1.5\n""\n2\n""\n', {}, [1.5, NAN, 2, NAN]),
        ("a,b\n1.5,\n,\n,2\n3,4\n", {}, [[1.5, NAN], [NAN, NAN], [NAN, 2], [3, 4]]),
        ("3\n1\n4\n1\n", {}, [3, 1, 4, 1]),
        ("0.5, 1.5,,2\n", {}, [0.5, 1.5, NAN, 2]),
        ("0,5;1,5;2\n", NUMBERS, [0.5, 1.5, 2]),
        ("0.5 1.5 2\n", NUMBERS, [0.5, 1.5, 2]),
        ("0.5,1.5,2\n", {"n_columns": 3}, [[0.5, 1.5, 2]]),
        ('w\tx\n"\t1\nHi\t5\n"\t2\n', {"columns": ["x"]}, [1, 5, 2]),
        ('w\tx\n"two\nlines"\t1\nHi\t5\nHo\t2\n', {"columns": ["x"]}, [1, 5, 2]),
        ("3.5,1\n4.5,9\n1.5,2\n", {"columns": ["2"]}, [1, 9, 2]),
        ("a,b\n1.5,7\n2.5,3\n", {"columns": ["b", "a"]}, [[7, 1.5], [3, 2.5]]),
        ("b,a\n7,1.5\n3,2.5\n", {"fitted_columns": ["a", "b"]}, [[1.5, 7], [2.5, 3]]),
        ("date,x\n2024-01-01,4\n2024-01-02,2\n", {}, [4, 2]),
        ("w,x\nthe,4\nmean,2\n", {"columns": ["x"]}, [4, 2]),
        ("x\nTRUE\nFALSE\nTRUE\n", NUMBERS, [1, 0, 1]),
        ("12,5\n13,7\n", {"decimal": ","}, [12.5, 13.7]),
        ("12,5\n13,7\n", {"delimiter": ",", "n_columns": 2}, [[12, 5], [13, 7]]),
        ("a;x\nu;1.234\nv;987\n", {"columns": ["x"], "decimal": ","}, [1234, 987]),
        ("2020,2021\n1.5,4\n2.5,3\n", {"header_line": 1, "columns": ["2021"]}, [4, 3]),
        ("Höhe\n1.5\n2\n".encode("cp1252"), {"encoding": "cp1252", "columns": ["HÖHE"]}, [1.5, 2]),
    ],
)
def test_columns_and_missing_cells(read, content, request_, expected):
    np.testing.assert_array_equal(read(content, **request_).values, expected)


def test_labels_follow_the_model_and_may_be_missing(read):
    assert read("day,weed\n1,Dry\n2, damp\n3,\n4,Soggy\n", **WEATHER).values.tolist() == ["Dry", "Damp", None, "Soggy"]
    assert read("Dry\nDamp\nSoggy\n", **WEATHER).values.tolist() == ["Dry", "Damp", "Soggy"]
    assert read("face\n1\n3.0\nNA\n2\n", kinds=["labels"]).values.tolist() == [1, 3, None, 2]
    assert read("code\n01\n1\n01\n", kinds=["labels"]).values.tolist() == ["01", "1", "01"]
    assert read("c\nNA\nEU\nNA\n", kinds=[("NA", "EU")]).values.tolist() == ["NA", "EU", "NA"]


def test_interleaved_sequences_are_gathered_with_their_states_and_lines(read):
    data = read("who,x,s\nSüd,1,a\nN,2,b\nSu\u0308d ,3,\nN,4,a\n", sequence_column="who", state_column="s")
    assert (data.names(), data.lengths.tolist()) == (["Süd", "N"], [2, 2])
    assert (data.values.tolist(), data.states.tolist()) == ([1, 3, 2, 4], ["a", None, "b", "a"])
    assert [data.place(step) for step in range(4)] == ["line 2", "line 4", "line 3", "line 5"]


def test_a_counter_that_splits_every_row_off_is_pointed_out(read):
    assert "each row a sequence" in read("sequence,state,x\n1,TX,4\n2,CA,2\n", columns=["x"]).notes[-1]


def test_labels_that_look_alike_are_pointed_out(read):
    data = read("weed\nDry\nDamp\nDRY\nDry\n", columns=["weed"])
    assert data.values.tolist() == ["Dry", "Damp", "DRY", "Dry"]
    assert data.notes == ["'Dry' and 'DRY' in column 'weed' look alike, but count as different"]


@pytest.mark.parametrize(
    ("content", "request_", "values", "lengths"),
    [
        ("abba\r\nbc\r\n\r\n", {}, list("abbabc"), [4, 2]),
        ("to be\nor not\n", {"one_sequence": True}, list("to be or not"), [12]),
        ("to be, or\nnot to be\n", {"format": "words"}, ["to", "be,", "or", "not", "to", "be"], [3, 3]),
        ("Dry Damp\nSoggy\n", WEATHER, ["Dry", "Damp", "Soggy"], [2, 1]),
        ("Dry\nDamp\n\nSoggy\n", WEATHER, ["Dry", "Damp", "Soggy"], [2, 1]),
        ("0 1 1 0\n", {"kinds": [(0, 1)]}, [0, 1, 1, 0], [4]),
        ("Dry,Damp,Dry\n", WEATHER, ["Dry", "Damp", "Dry"], [3]),
        ("1,2,2\n", {"kinds": ["labels"]}, [1, 2, 2], [3]),
        ("0110\n", {"kinds": [(0, 1)]}, [0, 1, 1, 0], [4]),
        ("cafe\u0301\n", {}, list("café"), [4]),
    ],
)
def test_text(read, content, request_, values, lengths):
    data = read(content, "x.txt", **request_)
    assert (data.values.tolist(), data.lengths.tolist()) == (values, lengths)


FASTA = ">one first\nACgt\nNnR\n\n>two\ntta\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.fa", FASTA),
        ("x.txt", FASTA),
        ("x.FASTA", "\ufeff" + FASTA.replace("\n", " \r\n")),
        ("x.fa", "; a comment\n" + FASTA.rstrip()),
        ("x.fa.gz", gzip.compress(FASTA[:15].encode()) + gzip.compress(FASTA[15:].encode())),
    ],
    ids=["plain", "unnamed", "Windows", "comment", "gzip in blocks"],
)
def test_fasta(read, name, content):
    data = read(content, name)
    assert data.values.tolist() == [*"ACGT", None, None, None, *"TTA"]
    assert (data.names(), data.lengths.tolist()) == (["one", "two"], [7, 3])
    assert data.place(5) == f"line {3 + (content[:1] == ';')} (position 6 of 'one')"


def test_fasta_follows_the_model_and_knows_proteins(read):
    assert read(">a\nAcGtN\n", "x.fa", kinds=[tuple("acgt")]).values.tolist() == [*"acgt", None]
    assert read(">a\nAcGtN\n", "x.fa", kinds=[(0, 1, 2, 3)]).values.tolist() == [0, 1, 2, 3, None]
    assert read(">p\nMENXL\n", "x.fa").values.tolist() == [*"MEN", None, "L"]


def test_npy(read):
    cube = np.arange(12.0).reshape(2, 3, 2)
    data = read(npy(cube), "x.npy")
    assert (data.values.tolist(), data.lengths.tolist()) == (cube.reshape(6, 2).tolist(), [3, 3])
    assert read(npy(np.asfortranarray(cube[0]).astype(">f4")), "x.npy", columns=["2"]).values.tolist() == [1, 3, 5]
    assert read(npy(np.array([b"H", b"T"])), "unnamed").values.tolist() == ["H", "T"]


@pytest.mark.parametrize(
    ("name", "content", "request_", "message"),
    [
        ("x.csv", "\n", {}, "x.csv is empty"),
        ("x.csv", "year,x\n-,-\n", {"columns": ["x"]}, "no rows of data"),
        ("x.csv", "a,b\n", {}, "no rows of data"),
        ("x.csv", CLEAN, {"columns": ["depth"]}, "no column 'depth'; its columns are 'year', 'level'"),
        ("x.csv", "Title\n\n" + CLEAN.replace("-3.75", "low"), {}, "line 5: 'low' in column 'level' is not a number"),
        ("x.csv", 'n,x\n"a\nb",1\nc,?!\nd,2\n', {"columns": ["x"]}, "line 4: '?!' in column 'x'"),
        ("x.csv", SINGLE.replace("12.5", "#DIV/0!"), {}, "line 2: '#DIV/0!' in column 'level'"),
        ("x.csv", SINGLE.replace("12.5", "about 12"), {}, "line 2: 'about 12' in column 'level'"),
        ("x.csv", CLEAN.replace("2002,", ""), {}, "line 3: the header has 2 cells, but this row has 1"),
        ("x.csv", CLEAN.replace("-3.75", "-3,75"), {}, "line 3: the header has 2 cells, but this row has 3"),
        ("x.csv", CLEAN.replace("2002", '"2002'), {}, "line 3: a quoted cell is not closed"),
        ("x.csv", EUROPEAN.replace("0,5", "0.5"), {}, "line 5: '0.5' in column 'level' has a decimal point"),
        ("x.csv", "a;x\nu;1.234\nv;987\n", {"columns": ["x"]}, "line 2: '1.234' in column 'x' may have a decimal"),
        ("x.csv", "12,5\n13,7\n", {}, "line 1: '12,5' may be two integers or one decimal number"),
        ("x.csv", "0\n1.5\n2.5\n", {}, "line 1: '0' may name the columns"),
        ("x.csv", "year,count\n2001,\n2002,\n", {}, "column 'count' is empty"),
        ("x.csv", "x,x\n1.5,2\n2.5,3\n", {"columns": ["x"]}, "several columns named 'x'"),
        ("x.csv", "subject,x\n1,2.5\n1,3\n2,1\n", {}, "pass --sequence-column 'subject'"),
        ("x.csv", "a,b\n1.5,9\n7,3\n2,4\n", NUMBERS, "choose what is observed with --column"),
        ("x.csv", CLEAN, {"fitted_columns": ["depth"]}, "the model was fitted on 'depth'"),
        ("x.csv", "g,x\na,1\n,2\n", {"sequence_column": "g"}, "line 3: '' in column 'g' does not say which"),
        ("x.csv", "x\n1\nSüd\n".encode("cp1252"), {}, "line 3: the text is not UTF-8"),
        ("x.xlsx", b"PK\x03\x04....", {}, "no readable Excel workbook"),
        ("x.csv.gz", gzip.compress(CLEAN.encode())[:-9], {}, "damaged or cut short"),
        ("x.fa", "ACGT\n", {}, "line 1: a FASTA record must start with '>'"),
        ("x.fa", ">a\nACGT\n>b\n>c\nA\n", {}, "line 3: record 'b' is empty"),
        ("x.fa", ">a\nACGT\nAC1T\n", {}, "line 3 (position 7 of 'a'): '1' is not a base"),
        ("x.fa", FASTA, NUMBERS, "the model needs numbers"),
        ("x.fq", "@r1\nACGT\n+\nIIII\n", {}, "is FASTQ"),
        ("x.npy", npy(np.array([{}]), allow_pickle=True), {}, "not a plain .npy array"),
        ("x.npy", npy(np.zeros(9))[:-8], {}, "not a plain .npy array"),
        ("x.npy", npy(np.zeros((4, 3))), NUMBERS, "has shape (4, 3), but the model needs (steps, 1)"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_are_refused_with_the_place_and_cause(read, name, content, request_, message):
    with pytest.raises(hl.HMMError) as caught:
        read(content, name, **request_)
    assert str(caught.value).startswith(name)
    assert message in str(caught.value)


@settings(max_examples=150)
@given(
    pieces=st.lists(st.sampled_from([*'0,,;\t\n\n "x#->A', "2.5", "NA", "(m)", "2020-01-01"]), max_size=14),
    name=st.sampled_from(["x.csv", "x.txt", "x.fa"]),
    request_=st.sampled_from([{}, NUMBERS, WEATHER, {"columns": ["x"]}, {"sequence_column": "1"}, {"header_line": 2}]),
)
def test_any_text_gives_data_or_a_message(read, pieces, name, request_):
    try:
        data = read("".join(pieces), name, **request_)
    except hl.HMMError as error:
        assert name in str(error)
    else:
        assert data.lengths.min() > 0
        assert data.lengths.sum() == len(data.values)


def test_the_size_limit_holds_for_what_is_unpacked(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    assert len(read(gzip.compress(b"1\n" * 500)).values) == 500
    with pytest.raises(hl.HMMError, match="the limit for one file"):
        read(gzip.compress(b"1\n" * 501))
