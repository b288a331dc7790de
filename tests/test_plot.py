"""The pictures show the right numbers in the right places, and names as they are."""

import io
import itertools

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

import hmmlab as hl
from hmmlab.plot.style import PALETTE, _font_with

START, MOVES, PROBS = [0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], [[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]
MODEL, X = hl.HMM(START, MOVES, hl.Categorical(PROBS)), [0, 2, 2, 1]


@pytest.fixture
def ax():
    return Figure(figsize=(7, 5)).add_subplot()


def numbers(ax):
    """By (x, y): the number written there."""
    return {text.get_position(): float(text.get_text()) for text in ax.texts if text.get_text()}


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def ring(count, states=None):
    moves = (np.eye(count) + np.roll(np.eye(count), 1, axis=1)) / 2
    return hl.HMM(np.eye(count)[0], moves, hl.Poisson(np.arange(count) + 1.0), states)


@pytest.mark.parametrize(("values", "combine"), [("viterbi", max), ("forward", sum)])
def test_trellis_nodes_hold_the_best_or_the_sum_of_all_paths(ax, values, combine):
    def joint(path):
        moves = [MOVES[i][j] for i, j in itertools.pairwise(path)]
        return START[path[0]] * np.prod(moves) * np.prod([PROBS[i][m] for i, m in zip(path, X)])

    expected = {
        (t, i): combine(joint((*before, i)) for before in itertools.product((0, 1), repeat=t))
        for t, i in np.ndindex(4, 2)
    }
    assert numbers(hl.plot.trellis(MODEL, X, values, ax=ax)) == pytest.approx(expected, rel=5e-3)  # Three digits.
    assert ax.lines[0].get_ydata().tolist() == [0, 1, 1, 1]


def test_a_trellis_turns_to_logs_before_values_underflow(ax):
    hl.plot.trellis(hl.HMM([1], [[1]], hl.Gaussian([0], [1])), [50.0], ax=ax)
    assert numbers(ax) == {(0, 0): pytest.approx(-1250 - np.log(2 * np.pi) / 2, abs=0.05)}
    assert "log" in ax.get_title()


def test_arrows_lead_from_row_to_column(ax):
    moves = np.array([[0.6, 0.4, 0], [0, 0.7, 0.3], [0.2, 0.8, 0]])
    hl.plot.diagram(hl.MarkovChain([1, 0, 0], moves), ax=ax)
    centres = np.array([patch.center for patch in ax.patches if isinstance(patch, Circle)])
    arrows = [patch._path_original.vertices for patch in ax.patches if isinstance(patch, FancyArrowPatch)]
    ends = [tuple(np.linalg.norm(centres - line[n], axis=1).argmin() for n in (0, -1)) for line in arrows]
    written = [float(text.get_text()) for text in ax.texts[-len(arrows) :]]
    assert dict(zip(ends, written)) == {pair: value for pair, value in np.ndenumerate(moves) if value}


def test_a_diagram_says_what_it_leaves_out(ax):
    hl.plot.diagram(MODEL, threshold=0.2, ax=ax)
    assert ax.texts[-1].get_text() == "not drawn: 1 of 4 transitions, the largest 0.15"


def test_transitions_with_start_and_end(ax):
    model = hl.HMM([1, 0], [[0.9995, 0.0005], [0, 0.9]], MODEL.emissions, ["a", "b"], [0, 0.1])
    found = numbers(hl.plot.transitions(model, ax=ax))
    assert found == {
        (0, 0): 1,
        (1, 0): 0,
        (0, 1): 0.9995,
        (1, 1): 0.0005,
        (2, 1): 0,
        (0, 2): 0,
        (1, 2): 0.9,
        (2, 2): 0.1,
    }
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == (["(start)", "a", "b"], ["a", "b", "(end)"])


def test_a_large_sparse_matrix_does_not_fade(ax):
    image = hl.plot.transitions(ring(700), log=True, ax=ax).images[0].get_array()
    assert image.max(axis=1).min() == 0.5


@pytest.mark.parametrize(
    ("family", "options", "expected"),
    [
        (MODEL.emissions, {}, PROBS),
        (hl.Gaussian([1e9, 1e9 + 6], [1, 2]), {}, [[1e9, 1], [1e9 + 6, 2]]),
        (hl.Gaussian([0, 6], [1, 2]), {"parameter": "variances"}, [[1], [2]]),
        (hl.Product([hl.Poisson([1, 2]), hl.Bernoulli([0.3, 0.4])]), {}, [[1, 0.3], [2, 0.4]]),
        (hl.Poisson([1, 2]), {"at": range(2)}, [[0.368, 0.368], [0.135, 0.271]]),
    ],
)
def test_emissions(ax, family, options, expected):
    hl.plot.emissions(hl.HMM(START, MOVES, family), ax=ax, **options)
    assert numbers(ax) == {(j, i): value for (i, j), value in np.ndenumerate(expected)}


def test_of_many_symbols_the_likeliest_of_each_state_are_shown(ax):
    probs = np.full((2, 500), 0.001)
    probs[0, 499] = probs[1, 250] = 0.501
    hl.plot.emissions(hl.HMM(START, MOVES, hl.Categorical(probs)), ax=ax)
    assert (ticks(ax.xaxis)[:2], ax.get_xlabel()) == (["499", "250"], "symbol (40 of 500)")


def test_dots_have_the_colours_of_their_states(ax):
    hl.plot.states(hl.HMM(START, MOVES, hl.Gaussian([0, 9], [1, 1])), [0.1, 9.2, 8.8], times=[1990, 1991, 1995], ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[1990, 0.1], [1991, 9.2], [1995, 8.8]]
    assert [mpl.colors.to_hex(c).upper() for c in ax.collections[0].get_facecolors()] == [PALETTE[n] for n in (0, 1, 1)]


def test_a_million_steps_make_a_small_picture_that_keeps_an_outlier(ax):
    x = np.zeros(10**6)
    x[123_456] = 50
    hl.plot.states(hl.HMM(START, MOVES, hl.Gaussian([0, 9], [1, 1])), x, ax=ax)
    assert np.count_nonzero(ax.collections[0].get_array()[-1, :, 3]) == 1
    ax.figure.savefig(file := io.BytesIO(), format="svg")
    assert len(file.getvalue()) < 500_000


def test_convergence(ax):
    hl.plot.convergence({"a": [-9, -5, -4], "b": [-8, -3]}, gap=True, ax=ax)
    np.testing.assert_array_equal(np.concatenate([line.get_ydata() for line in ax.lines]), [6, 2, 1, 5, np.nan])


def test_selection_rings_the_lowest_bic(ax):
    x = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
    bic, _, chosen = hl.plot.selection(hl.select_states(x, range(1, 4), "gaussian"), ax=ax).lines
    assert chosen.get_xydata().tolist() == [[2, min(bic.get_ydata())]]


PICTURES = {
    "diagram": lambda model, ax: hl.plot.diagram(model, ax=ax),
    "transitions": lambda model, ax: hl.plot.transitions(model, ax=ax),
    "emissions": lambda model, ax: hl.plot.emissions(model, ax=ax),
    "trellis": lambda model, ax: hl.plot.trellis(model, list(model.emissions.symbols), ax=ax),
    "states": lambda model, ax: hl.plot.states(model, list(model.emissions.symbols), ax=ax),
    "convergence": lambda model, ax: hl.plot.convergence(dict.fromkeys(model.states, (-2, -1)), ax=ax),
}


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("picture", PICTURES)
def test_names_stay_text(ax, picture):
    chinese = "人名" if _font_with("人") else "name"
    model = hl.HMM(START, MOVES, hl.Categorical(PROBS, ["$^$", chinese, "x" * 99]), ["$a_$<b>", f"_{chinese}"])
    assert PICTURES[picture](model, ax) is ax
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    assert ">$a_$&lt;b&gt;<" in file.getvalue()
    assert f"_{chinese}<" in file.getvalue()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: hl.plot.trellis(MODEL, X * 11), "up to 40 steps"),
        (lambda: hl.plot.trellis(MODEL, [X, X]), "one sequence"),
        (lambda: hl.plot.trellis(MODEL, X, "alpha"), "one of viterbi"),
        (lambda: hl.plot.diagram(ring(61)), "up to 60 states"),
        (lambda: hl.plot.transitions(MOVES), "must be an hl.HMM"),
        (lambda: hl.plot.emissions(MODEL, parameter="means"), "have probs"),
        (lambda: hl.plot.states(MODEL, X, [0, 1]), "2 steps"),
        (lambda: hl.plot.diagram(MODEL, ax=Figure()), "one matplotlib Axes"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(hl.HMMError, match=message):
        draw()


def test_a_list_of_frames_by_column_name_over_periods():
    model = hl.HMM([1], [[1]], hl.Gaussian([[0, 0]], [[1, 1]]))
    frame, ax = pd.DataFrame({"rate": [1.0, 2.0], "gap": [3.0, 4.0]}), Figure().add_subplot()
    hl.plot.states(model, [frame, frame], column="gap", times=pd.period_range("1970", periods=4, freq="Q"), ax=ax)
    assert ax.get_ylabel() == "gap"
    assert ax.collections[0].get_offsets().tolist() == [[0, 3], [90, 4], [181, 3], [273, 4]]
