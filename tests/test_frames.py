"""Named columns: remembered by a fit, matched in later data, and read alike from pandas, polars and Arrow."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from family_examples import EXAMPLES, example

CHAIN = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]
EMISSIONS = hl.Gaussian([[0, 10], [10, 0]], [[1, 2], [2, 1]])
PLAIN, NAMED = hl.HMM(*CHAIN, EMISSIONS), hl.HMM(*CHAIN, EMISSIONS, columns=["a", "b"])
DRAWN = hl.sample(PLAIN, 60, seed=0)
X = DRAWN.observations
DAYS = [datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in range(len(X))]
AB, BA = {"a": X[:, 0], "b": X[:, 1]}, {"b": X[:, 1], "a": X[:, 0]}
DATED = {"day": DAYS, **BA, "note": ["text"] * len(X)}


def arrow(columns):
    return pytest.importorskip("pyarrow").table(columns)


def records(columns):
    return np.rec.fromarrays([np.array(values) for values in columns.values()], names=list(columns))


FRAMES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: arrow(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "Arrow": arrow,
    "Arrow batch": lambda columns: arrow(columns).to_batches()[0],
    "polars structs": lambda columns: pl.DataFrame(columns).to_struct(),
    "Arrow structs": lambda columns: arrow(columns).to_struct_array(),
    "records": records,
}
every_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
SERIES = {
    "pandas": lambda values, name: pd.Series(values, name=name),
    "polars": lambda values, name: pl.Series(name, values),
    "chunked": lambda values, name: arrow({name: values})[name],
    "Arrow array": lambda values, name: arrow({name: values})[name].chunk(0),
}
every_series = pytest.mark.parametrize("series", SERIES.values(), ids=SERIES)


def assert_same_numbers(model, expected):
    for name, values in expected.parameters().items():
        assert_allclose(model.parameters()[name], values, rtol=1e-9, atol=1e-12)


def new_axes():
    return Figure().add_subplot()


CALLS = {
    "log_likelihood": hl.log_likelihood,
    "forward": hl.forward,
    "backward": hl.backward,
    "posteriors": hl.posteriors,
    "pairwise_posteriors": hl.pairwise_posteriors,
    "filter": hl.filter,
    "viterbi": lambda model, x: hl.viterbi(model, x).log_prob,
    "posterior_decode": lambda model, x: hl.posterior_decode(model, x).states,
    "n_best": lambda model, x: hl.n_best(model, x, 2)[1].log_prob,
    "sample_paths": lambda model, x: hl.sample_paths(model, x, seed=0),
    "score_path": lambda model, x: hl.score_path(model, x, DRAWN.states).log_joint,
    "forecast": lambda model, x: hl.forecast(model, x).states,
    "forecast density": lambda model, x: hl.forecast(model, X).log_density(x),
    "extend": lambda model, x: hl.Filter(model).extend(x),
    "baum_welch": lambda model, x: hl.baum_welch(model, x, max_iter=2).history,
    "viterbi_training": lambda model, x: hl.viterbi_training(model, x, max_iter=2).history,
    "compare": lambda model, x: hl.compare(model, x, backends="native", updates=0).log_likelihood,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_picks_the_columns_by_name(call):
    expected = call(PLAIN, X)
    for x in pd.DataFrame(DATED), pl.DataFrame(DATED), X:
        assert_array_equal(call(NAMED, x), expected)


@every_frame
def test_every_kind_of_frame_is_matched_alone_and_in_a_list(frame):
    score = hl.log_likelihood(PLAIN, X)
    assert hl.log_likelihood(NAMED, frame(DATED)) == score
    assert_array_equal(hl.log_likelihood(NAMED, [frame(BA), X, frame(AB)], per_sequence=True), [score] * 3)
    with pytest.raises(hl.HMMError, match=r"sequence 1 of x lacks the model's column 'b': it has 'a', 'B'; rename"):
        hl.viterbi(NAMED, [frame(AB), frame({"a": X[:, 0], "B": X[:, 1]})])


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_family_keeps_names_through_learning_and_its_file(name, tmp_path):
    model, x = example(name, 0, length=20, gaps=0.1)
    frame = pd.DataFrame(x).add_prefix("sensor ")
    fitted = hl.baum_welch(model, frame, max_iter=1).model
    assert fitted.columns == tuple(frame.columns)
    assert "'sensor 0'" in repr(fitted) and "sensor 0" in fitted._repr_html_()
    hl.save(fitted, tmp_path / "model.json")
    shuffled = frame.iloc[:, ::-1].assign(extra=1.0)
    assert hl.log_likelihood(hl.load(tmp_path / "model.json"), shuffled) == hl.log_likelihood(fitted, x)


@given(st.lists(st.text(min_size=1, max_size=3), min_size=4, max_size=4, unique=True), st.permutations(range(4)))
def test_any_names_in_any_order(names, order):
    rows = np.arange(8.0).reshape(2, 4)
    model = hl.HMM([1], [[1]], hl.Gaussian([[0, 1, 2]], [[1, 1, 1]]), columns=names[:3])
    for frame in pd.DataFrame, pl.DataFrame:
        score = hl.log_likelihood(model, frame({names[n]: rows[:, n] for n in order}))
        assert score == pytest.approx(-3 * np.log(2 * np.pi) - 3 * 16 / 2)


FITS = {
    "fit": lambda x: hl.fit(x, 2, restarts=1).model,
    "select_states": lambda x: hl.select_states(x, [2], restarts=1).best.model,
    "a held-out share": lambda x: hl.select_states(x, [2], held_out=0.5, restarts=1).fits[0].model,
    "fit_supervised": lambda x: hl.fit_supervised(x, [DRAWN.states] * 2, "gaussian"),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_fit_takes_the_order_of_its_first_frame(fit):
    model, expected = fit([pl.LazyFrame(AB), pd.DataFrame(BA)]), fit([X, X])
    assert (model.columns, expected.columns) == (("a", "b"), None)
    assert_same_numbers(model, expected)
    with pytest.raises(hl.HMMError, match="sequence 1 of x has the columns 'a', 'b', 'c', but sequence 0 of x has"):
        fit([pd.DataFrame(AB), pd.DataFrame(AB).assign(c=1)])


def test_held_out_data_are_matched():
    named, plain = (
        hl.select_states(x, [2], held_out=later, restarts=1) for x, later in [(records(AB), records(BA)), (X, X)]
    )
    assert named.rows == plain.rows


def test_a_model_without_names_takes_frames_by_position_if_they_agree():
    assert hl.log_likelihood(PLAIN, pd.DataFrame(BA)) == hl.log_likelihood(PLAIN, X[:, ::-1])
    frames = [pd.DataFrame(AB), pl.DataFrame(BA)]
    for call in hl.log_likelihood, hl.baum_welch:
        for x in frames, hl.Shards(frames, lambda frame: frame):
            with pytest.raises(hl.HMMError, match=r"1 (of x )?has the columns 'b', 'a'.*columns="):
                call(PLAIN, x)
    stream = hl.Filter(PLAIN)
    stream.extend(frames[0])
    with pytest.raises(hl.HMMError, match="x has the columns 'b', 'a', but an earlier step has 'a', 'b'"):
        stream.update({"b": 1.0, "a": 2.0})
    assert stream.n_steps == len(X)


def test_names_given_by_default_are_no_names():
    for x in pd.DataFrame(X), pl.DataFrame(X), np.rec.fromarrays(X.T), pd.DataFrame(X).rename(columns=str):
        assert hl.baum_welch(PLAIN, x, max_iter=0).model.columns is None
        assert hl.log_likelihood(NAMED, x) == hl.log_likelihood(PLAIN, X)


@pytest.mark.parametrize("keys", [[2021, 2020], [1, 0], [("Close", "A"), ("Close", "B")], ["f1", "f0"]], ids=str)
def test_other_labels_are_names_as_text(keys):
    frame = pd.DataFrame(dict(zip(keys, X.T)))
    model = hl.baum_welch(PLAIN, frame, max_iter=0).model
    assert model.columns == tuple(map(str, keys))
    for x in frame[keys[::-1]], records({str(key): frame[key] for key in keys[::-1]}):
        assert hl.log_likelihood(model, x) == hl.log_likelihood(PLAIN, X)


def test_repeated_names_are_refused():
    twice = arrow(AB).rename_columns(["1", "1"])
    for x in pd.DataFrame(X, columns=["1", "1"]), pd.DataFrame(X, columns=[1, "1"]), twice, twice.to_batches()[0]:
        with pytest.raises(hl.HMMError, match="2 columns called '1'; rename"):
            hl.fit(x, 2)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [(["a"], "has 1 names"), (["a", "a"], "more than once"), ([1, "1"], "more than once"), ("ab", "list of names")],
)
def test_bad_names_are_refused(columns, cause):
    with pytest.raises(hl.HMMError, match=cause):
        hl.HMM(*CHAIN, EMISSIONS, columns=columns)


@every_series
def test_a_series_is_taken_whatever_its_name(series):
    model = hl.HMM(*CHAIN, hl.Categorical([[0.9, 0.1], [0.2, 0.8]], ["u", "v"]), columns=["train"])
    assert hl.log_likelihood(model, series(["u", None, "v"], "test")) == hl.log_likelihood(model, ["u", None, "v"])
    with pytest.raises(hl.HMMError, match="dates or durations"):
        hl.fit(series(DAYS, "day"), 2)


def test_a_fit_on_a_series_finds_that_column_in_a_frame():
    frame = pd.DataFrame(BA)
    model = hl.fit(frame["a"], 2, restarts=1).model
    assert model.columns == ("a",)
    assert hl.log_likelihood(model, frame) == hl.log_likelihood(model, X[:, 0])
    with pytest.raises(hl.HMMError, match="lacks the model's column 'a'"):
        hl.log_likelihood(model, frame[["b"]])
    assert hl.fit([frame["a"], frame["b"]], 2, restarts=1).model.columns is None


def test_a_series_of_arrays_is_a_table_without_names():
    series = pl.Series("embedding", X)
    for x in series, series.to_arrow():
        fit = hl.baum_welch(PLAIN, x, max_iter=0)
        assert (fit.model.columns, fit.log_likelihood) == (None, pytest.approx(hl.log_likelihood(PLAIN, X)))
    with pytest.raises(hl.HMMError, match="column 'embedding' of x holds arrays"):
        hl.fit(series.to_frame(), 2)


TIMES = {
    "date": DAYS[0],
    "datetime": datetime.datetime(2020, 1, 1, 12),
    "zoned": datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
    "time": datetime.time(12),
    "duration": datetime.timedelta(1),
}


@every_frame
@pytest.mark.parametrize("time", TIMES.values(), ids=TIMES)
def test_times_are_refused_by_name(frame, time):
    for family in "gaussian", ["gaussian", "categorical"]:
        with pytest.raises(hl.HMMError, match=r"^column 'when' of x holds dates or durations; leave them out"):
            hl.fit(frame({"level": [0.5, 1.5, 2.5], "when": [None, time, time]}), 2, family)


def test_periods_and_categories_of_dates_are_refused():
    for when in pd.period_range("2020", periods=3), pd.Categorical([None, *pd.to_datetime(DAYS[:2])]):
        with pytest.raises(hl.HMMError, match="column 'when' of x holds dates"):
            hl.fit(pd.DataFrame({"when": when}), 2, "categorical")


@every_frame
def test_numbers_of_every_type_with_gaps(frame):
    columns = {
        "float": [0.5, None, np.nan],
        "integer": [None, 2, 3],
        "flag": [True, False, None],
        "complete flag": [True, False, True],
        "decimal": [Decimal("0.1"), None, Decimal("2.5")],
        "empty": [None] * 3,
    }
    model = hl.HMM([1], [[1]], hl.Gaussian([[0] * 6], [[1] * 6]))
    observed = np.array([0.5, 2, 3, 1, 0, 1, 0, 1, 0.1, 2.5])
    assert hl.log_likelihood(model, frame(columns)) == pytest.approx(-(observed**2 + np.log(2 * np.pi)).sum() / 2)


@every_frame
@pytest.mark.parametrize("repeats", [1, 600])
def test_large_integers_beside_floats_stay_apart(frame, repeats):
    codes = [2**60, 2**60 + 1]
    columns = {"level": [0.5, 1.5] * repeats, "code": codes * repeats}
    model = hl.fit_supervised(frame(columns), [0, 0] * repeats, ["gaussian", "categorical"])
    assert model.emissions.parts[1].symbols == tuple(codes)


def test_large_integers_with_gaps_stay_apart():
    codes = [2**60, None, 2**60 + 1]
    for x in pd.Series(codes, dtype="Int64"), pl.Series(codes), pl.Series(codes, dtype=pl.Int128), arrow({"x": codes}):
        assert hl.MarkovChain.fit(x).states == (2**60, 2**60 + 1)


@pytest.mark.parametrize("values", [["v", None, "u", "v"], [None] * 4])
def test_categories_are_their_labels_and_keep_their_gaps(values):
    model = hl.HMM(*CHAIN, hl.Categorical([[0.9, 0.1], [0.2, 0.8]], ["u", "v"]))
    for x in (
        pd.Series(values, dtype=pd.CategoricalDtype(["w", "v", "u"])),
        pd.Categorical(values),
        pl.Series(values, dtype=pl.Categorical),
        pl.Series(values, dtype=pl.Enum(["w", "v", "u"])),
        pl.Series(values, dtype=pl.Enum(["w", "v", "u"])).to_arrow(),
        arrow({"x": pl.Series(values, dtype=pl.String).to_arrow().dictionary_encode()}),
    ):
        assert_array_equal(hl.posteriors(model, x), hl.posteriors(model, values))


def test_integer_categories_beside_numbers_keep_their_gaps():
    codes = pd.Categorical([1, None], categories=np.array([1, 2], np.int8))
    for other in np.int8, np.int64, np.float32:
        frame = pd.DataFrame({"a": codes, "b": np.array([3, 4], other)})
        assert hl.log_likelihood(NAMED, frame) == hl.log_likelihood(PLAIN, np.array([[1, 3], [np.nan, 4]]))


def test_masked_records_are_missing():
    masked, gapped = np.ma.array(np.asarray(records(BA))), X.copy()
    masked["a"][3], gapped[3, 0] = np.ma.masked, np.nan
    assert hl.log_likelihood(NAMED, masked) == hl.log_likelihood(PLAIN, gapped)


def test_an_error_in_a_column_tells_which_that_is():
    with pytest.raises(hl.HMMError, match=r"step 1: 'x' in column 1 is not a number .*from 0, are 'a', 'b'"):
        hl.log_likelihood(NAMED, pl.DataFrame({"b": [None, "x"], "a": [1, 2]}))


ROWS = {
    "rows of pandas": lambda: (row for _, row in pd.DataFrame(DATED).iterrows()),
    "named tuples": lambda: pd.DataFrame(DATED).itertuples(),
    "dicts": lambda: pl.DataFrame(DATED).iter_rows(named=True),
    "records": lambda: records(DATED),
    "frames of one row": lambda: pl.DataFrame(DATED).iter_slices(1),
    "unlabelled rows": lambda: map(pd.Series, X),
    "tuples": lambda: map(tuple, X),
}


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
def test_a_stream_matches_each_row(rows):
    stream = hl.Filter(NAMED)
    assert_allclose([stream.update(row) for row in rows()], hl.filter(PLAIN, X), rtol=1e-12)
    for bad, cause in ({"a": 1.0}, "lacks the model's column 'b'"), (pd.DataFrame(AB), "60 rows"):
        with pytest.raises(hl.HMMError, match=cause):
            stream.update(bad)


def test_shards_in_different_orders():
    words = np.array(["u", "v"])[DRAWN.states]
    first, second = pd.DataFrame({"a": X[:, 0], "word": words}), pl.LazyFrame({"word": words, "a": X[:, 0]})
    shards = hl.Shards([second.head(0), first, second, [second, first]], lambda frame: frame)
    fit, expected = (hl.fit(x, 2, ["gaussian", "categorical"], restarts=1) for x in (shards, [first.to_numpy()] * 4))
    assert fit.model.columns == ("a", "word")
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood)
    assert hl.log_likelihood(fit.model, shards) == pytest.approx(expected.log_likelihood)


def test_shards_of_records_name_a_model_and_a_stray_file(tmp_path):
    np.save(tmp_path / "1.npy", records(AB))
    assert hl.baum_welch(PLAIN, hl.Shards(tmp_path), max_iter=1).model.columns == ("a", "b")
    np.save(tmp_path / "2.npy", records({"a": X[:, 0], "c": X[:, 1]}))
    with pytest.raises(hl.HMMError, match=r"2\.npy has the columns 'a', 'c', but .*1\.npy has 'a', 'b'"):
        hl.fit(hl.Shards(tmp_path), 2)
    with pytest.raises(hl.HMMError, match=r"2\.npy: x lacks the model's column 'b'"):
        hl.log_likelihood(NAMED, hl.Shards(tmp_path))


def test_a_dask_frame_keeps_its_names():
    dd, lengths = pytest.importorskip("dask.dataframe"), [7, 30, 3, 5]
    whole = dd.from_pandas(pd.DataFrame(DATED).assign(kept=np.arange(60) // 15 != 1), npartitions=4)
    x, rows = whole[whole["kept"]], np.delete(X, slice(15, 30), axis=0)
    expected = hl.log_likelihood(PLAIN, rows, lengths=lengths, per_sequence=True)
    assert_allclose(hl.log_likelihood(NAMED, x, lengths=lengths, per_sequence=True), expected, rtol=1e-12)
    assert_array_equal(hl.posteriors(NAMED, x), hl.posteriors(PLAIN, rows))
    assert hl.fit(x["b"], 1, max_iter=1).model.columns == ("b",)
    with pytest.raises(hl.HMMError, match="column 'day' of x holds dates"):
        hl.fit(x.astype({"day": "datetime64[s]"}), 2)


def test_a_cluster_keeps_and_matches_names():
    distributed, frames = pytest.importorskip("distributed"), [pd.DataFrame(AB), pl.DataFrame(BA)]
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**options, set_as_default=False) as client:
        for x in frames, hl.Shards([0, 1], frames.__getitem__):
            assert hl.log_likelihood(NAMED, x, client=client) == pytest.approx(2 * hl.log_likelihood(PLAIN, X))
            model = hl.select_states(x, [2], restarts=1, client=client).best.model
            assert model.columns == ("a", "b")
            assert_same_numbers(model, hl.fit([X, X], 2, restarts=1).model)
        assert hl.baum_welch(PLAIN, frames[:1] * 2, max_iter=1, client=client).model.columns == ("a", "b")


def test_a_resumed_fit_has_its_names(tmp_path):
    options = {"tol": None, "checkpoint": tmp_path / "run.json"}
    hl.baum_welch(NAMED, pd.DataFrame(AB), max_iter=1, **options)
    resumed = hl.baum_welch(NAMED, pd.DataFrame(BA), max_iter=3, **options).model
    assert resumed.columns == ("a", "b")
    assert_same_numbers(resumed, hl.baum_welch(PLAIN, X, max_iter=3, tol=None).model)


def test_the_update_of_another_backend_keeps_the_names():
    class Forgetful(hl.Backend):
        log_likelihoods = hl.get_backend("native").log_likelihoods

        def em_step(self, model, data):
            return hl.log_likelihood(model, data), hl.HMM(model.start, model.transitions, model.emissions)

    assert hl.baum_welch(NAMED, X, max_iter=1, backend=Forgetful()).model.columns == ("a", "b")


def test_a_family_that_declares_no_width_keeps_names():
    class Summed(hl.Emissions):
        n_states = 2

        def log_density(self, x):
            return -(x[:, :2] ** 2)

    model = hl.HMM(*CHAIN, Summed(), columns=["a", "b"])
    assert hl.log_likelihood(model, pd.DataFrame(BA)) == hl.log_likelihood(model, X)


def test_tables_name_the_features():
    parts = [
        hl.Poisson([1, 2]),
        hl.Categorical(np.eye(2), "uv"),
        hl.GaussianMixture([[1], [1]], [[[0, 0]], [[1, 1]]], covariances=[[np.eye(2)]] * 2),
    ]
    model = hl.HMM(*CHAIN, hl.Product(parts), columns=["<n>", "word", "x", "y"])
    assert [(table.title, list(table.header[1:])) for table in model.tables()[1:]] == [
        ("Product emissions", ["rates of <n>"]),
        ("Product probs of word", ["u", "v"]),
        ("Product weights", ["0"]),
        ("Product means", ["0,x", "0,y"]),
        ("Product covariances", ["0,x,x", "0,x,y", "0,y,x", "0,y,y"]),
    ]
    assert repr(model).startswith("HMM with 2 states for the columns '<n>', 'word', 'x', 'y'\n")
    assert "<n>" not in model._repr_html_()


def test_pictures_follow_the_names():
    for x, column in (pl.DataFrame(DATED), "b"), (pd.DataFrame(DATED), 1), (X, "b"):
        ax = hl.plot.states(NAMED, x, column=column, ax=new_axes())
        assert ax.get_ylabel() == "b"
        assert_array_equal(ax.collections[0].get_offsets()[:, 1], X[:, 1])
    ticks = hl.plot.emissions(NAMED, ax=new_axes()).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["means[a]", "means[b]", "variances[a]", "variances[b]"]
    row = pd.DataFrame({"day": DAYS[:1], "b": [2], "a": [1]})
    for ax in hl.plot.trellis(NAMED, row, ax=new_axes()), hl.plot.emissions(NAMED, at=row, ax=new_axes()):
        assert ax.get_xticklabels()[0].get_text() == "1, 2"


def test_plain_data_do_not_import_narwhals():
    code = "hl.viterbi(hl.HMM([1], [[1]], hl.Poisson([1]), columns=['n']), [[1], np.ones(2)])"
    script = f"import sys, numpy as np, hmmlab as hl; {code}; sys.exit('narwhals' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
