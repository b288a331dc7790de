"""The kinds of case, from the plainest on. Each is a function from a `Maker` to a model and its sequences."""

import itertools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.poisson import Poisson
from hmmlab.model.hmm import HMM
from hmmlab.referee.cases import Kind, Maker, Question, steps
from hmmlab.referee.families import Family
from hmmlab.referee.truth import QUANTITIES

KINDS: list[Kind] = []
LEFT_TO_RIGHT = [1, 0], [[0.9, 0.1], [0, 1.0]]
FAR = 10.0
"""A gap between states of about 50 nats a step."""
BEYOND_RANGE = 1000
"""Nats. The smallest float64 is e^-745."""

Build = Callable[[Maker], Question]


def kind(
    group: str,
    suits: Callable[[str, Family], object] = lambda name, family: True,
    quantities: tuple[str, ...] = QUANTITIES,
    needs: str = "",
) -> Callable[[Build], None]:
    return lambda build: KINDS.append(Kind(build, group, suits, quantities, needs))


def _named(*names: str) -> Callable[[str, Family], bool]:
    return lambda name, family: name in names


def _real(name: str, family: Family) -> bool:
    return family.real


def _barred(name: str, family: Family) -> bool:
    return family.barred is not None


@kind("ordinary")
def ordinary(make: Maker) -> Question:
    """3 states, one sequence of 60 steps."""
    return make.sampled(make.model(3), 60)


@kind("ordinary")
def same_shapes(make: Maker) -> Question:
    """Other numbers in the same shapes, which a stale cache would miss."""
    return make.sampled(make.model(3), 60)


@kind("ordinary")
def ragged(make: Maker) -> Question:
    """5 states, 12 sequences of 1 to 40 steps."""
    return make.sampled(make.model(5), 9, 1, 40, 2, 5, 9, 5, 2, 9, 1, 5, 9)


@kind("small")
def square(make: Maker) -> Question:
    """As many states as steps and symbols, so that shapes do not tell axes apart."""
    return make.sampled(make.model(4), *[4] * 10)


@kind("small")
def one_state(make: Maker) -> Question:
    """One state."""
    return make.sampled(make.model(1), 40)


@kind("small")
def one_step(make: Maker) -> Question:
    """Sequences of one step, so that no transition has data."""
    return make.sampled(make.model(2), *[1] * 20)


@kind("small", _named("categorical"))
def one_symbol(make: Maker) -> Question:
    """One symbol, so that the data say nothing."""
    return make.sampled(make.model(3, Categorical(np.ones((3, 1)))), 9, 2)


@kind("small", _named("diagonal-gaussian", "multivariate-gaussian", "multivariate-poisson"))
def one_feature(make: Maker) -> Question:
    """One feature, on an axis of its own."""
    return make.sampled(make.model(2, make.emissions(2, shape=(1,))), 30)


@kind("zeros")
def left_to_right(make: Maker) -> Question:
    """A left-to-right chain, on data that go back."""
    transitions = [[0.6, 0.3, 0.1, 0], [0, 0.7, 0.3, 0], [0, 0, 0.8, 0.2], [0, 0, 0, 1.0]]
    paths = np.repeat([0, 1, 2, 3], 6), np.repeat([3, 2, 1, 0], 6), np.repeat([0, 2, 1, 3], 6)
    return make.along(HMM([1, 0, 0, 0], transitions, make.emissions(4, 1.0)), *paths)


@kind("zeros")
def absorbing(make: Maker) -> Question:
    """The first state absorbs, and the chain starts in the others."""
    model = HMM([0, 0.3, 0.7], [[1.0, 0, 0], [0.05, 0.6, 0.35], [0, 0.25, 0.75]], make.emissions(3))
    return make.along(model, [2, 2, 1, 1, 2, 1, 1, 2, 1, 0, 0, 0, 0, 0, 0] * 2, [1] * 5 + [2] * 5 + [1] + [0] * 4)


@kind("zeros")
def cycle(make: Maker) -> Question:
    """No state may stay, so that the likeliest states one by one make no path."""
    model = HMM([0.4, 0.35, 0.25], [[0, 0.9, 0.1], [0, 0, 1.0], [1.0, 0, 0]], make.emissions(3, 1.0))
    return make.sampled(model, 30, 30)


@kind("zeros")
def sparse(make: Maker) -> Question:
    """19 states with three moves each."""
    transitions = np.zeros((19, 19))
    for state, row in enumerate(make.rows(19, 3)):
        transitions[state, [state, (state + 1) % 19, (state + 7) % 19]] = row
    return make.sampled(HMM(make.rows(1, 19)[0], transitions, make.emissions(19, 0.05)), 30, 30)


@kind("zeros", _barred)
def emission_zeros(make: Maker) -> Question:
    """Some observations rule a state out."""
    assert make.family.barred
    return make.sampled(make.model(2, make.family.barred[0]), 30, 9)


@kind("ties")
def all_tied(make: Maker) -> Question:
    """Every path has the same probability."""
    return make.sampled(HMM([0.5] * 2, [[0.5] * 2] * 2, make.emissions(1).reordered(np.zeros(2, int))), 30)


@kind("ties")
def two_tied(make: Maker) -> Question:
    """The two alternating paths tie, and a mix of them is worse."""
    model = HMM([0.5] * 2, [[0.25, 0.75], [0.75, 0.25]], make.emissions(1).reordered(np.zeros(2, int)))
    return make.sampled(model, 30, 9)


@kind("ties")
def nearly_tied(make: Maker) -> Question:
    """The best path wins by 1e-8 nats a step."""
    transitions = (1 + 1e-8 * np.array([[-1, 1, 0], [0, -1, 1], [1, 0, -1]])) / 3
    return make.sampled(HMM(transitions[0], transitions, make.emissions(1).reordered(np.zeros(3, int))), 30)


def _balanced(start: list[float], transitions: list[list[float]], margin: float = 1e-8) -> Question:
    """For each way into and out of a step, two symbols that tip it by `margin` nats: one to each of the two states.

    The first two symbols are emitted by one state each, and settle the steps on either side.
    """
    moves, sequences = np.array(transitions), []
    odds: list[Floats] = []
    entries = {(): np.array(start), (0,): moves[0], (1,): moves[1]}
    exits = {(): np.ones(2), (0,): moves[:, 0], (1,): moves[:, 1]}
    for before, after, tip in itertools.product(entries, exits, (margin, -margin)):
        weights = entries[before] * exits[after]
        sequences.append(steps(*before, 2 + len(odds), *after))
        odds.append(weights[::-1] * [1, 1 + tip] / weights.max() / 20)
    probs = np.transpose(odds)
    return HMM(start, moves, Categorical(np.hstack([np.diag(1 - probs.sum(axis=1)), probs]))), sequences


@kind("ties", _named("categorical"), ("viterbi",))
def close_calls(make: Maker) -> Question:
    """Each start, move and emission in turn decides the best path by 1e-8 nats."""
    return _balanced([0.35, 0.65], [[0.8, 0.2], [0.45, 0.55]])


@kind("ties", _named("categorical"), ("viterbi",))
def modest_margins(make: Maker) -> Question:
    """Each start, transition and emission in turn decides the best path by 1e-4 nats, which float32 can tell."""
    return _balanced([0.35, 0.65], [[0.8, 0.2], [0.45, 0.55]], 1e-4)


@kind("long")
def long(make: Maker) -> Question:
    """1,500 steps, whose probability underflows."""
    return make.sampled(make.model(2), 1500)


@kind("long", _named("categorical"))
def long_memory(make: Maker) -> Question:
    """The last of 5,200 steps decides the state at the first. The others are so likely that little is rounded."""
    emissions = Categorical([[1 - 1e-5, 1e-5], [1 - 2e-4, 2e-4]])
    model = HMM([0.7, 0.3], [[1 - 1e-6, 1e-6], [2e-6, 1 - 2e-6]], emissions)
    return model, [np.repeat([0, 1], [5199, 1])]


@kind("long", _named("categorical"))
def round_lengths(make: Maker) -> Question:
    """Lengths at and just past the usual sizes of blocks."""
    return make.sampled(make.model(2), 8, 64, 65, 100, 256, 257, 1024)


@kind("long", _named("categorical"))
def many_sequences(make: Maker) -> Question:
    """1,100 sequences of 2 or 3 steps, many of them alike."""
    return make.sampled(make.model(2), *[2, 3] * 550)


@kind("long", _named("categorical"))
def very_long(make: Maker) -> Question:
    """10,500 steps."""
    return make.sampled(make.model(2), 10_500)


@kind("wide", _named("categorical"))
def mid_sized(make: Maker) -> Question:
    """8 states, 11 symbols and 250 steps."""
    return make.sampled(make.model(8, Categorical(make.rows(8, 11))), 250)


@kind("wide")
def many_states(make: Maker) -> Question:
    """260 states. The best path runs through the last of them, and starts behind nearly all others."""
    path, rows = [259, 130, 256, 3, 258, 259], make.rows(261, 260)
    rows[:, path] *= 1e-12
    rows[-1, path[0]], rows[path[:-1], path[1:]] = 1e-6, 9
    rows /= rows.sum(axis=1, keepdims=True)
    return make.along(HMM(rows[-1], rows[:-1], make.emissions(260, 0.002)), path)


@kind("wide", _named("categorical"))
def round_states(make: Maker) -> Question:
    """64 states, which fill whole vectors and blocks."""
    return make.sampled(make.model(64), 30)


@kind("wide", _named("categorical"))
def long_and_wide(make: Maker) -> Question:
    """20 states and 3,300 steps, whose table has more than 2^16 cells."""
    return make.sampled(make.model(20, Categorical(make.rng.dirichlet(np.full(12, 0.5), 20))), 3300)


@kind("wide", _named("categorical", "gaussian"))
def long_chain(make: Maker) -> Question:
    """A left-to-right chain of 70 states, run through in 210 steps and in 70."""
    transitions = 0.6 * np.eye(70) + 0.4 * np.eye(70)[np.minimum(np.arange(70) + 1, 69)]
    model = HMM(np.eye(70)[0], transitions, make.emissions(70))
    return make.along(model, np.arange(70).repeat(3), np.arange(70))


@kind("wide", _named("categorical"))
def many_symbols(make: Maker) -> Question:
    """300 symbols, of which the first and the last never occur."""
    return make.model(3, Categorical(make.rows(3, 300))), [np.append(make.rng.integers(1, 299, 28), [256, 298])]


@kind("wide", _named("diagonal-gaussian", "multivariate-poisson"))
def many_features(make: Maker) -> Question:
    """700 features, whose joint density underflows."""
    return make.sampled(make.model(2, make.emissions(2, 0.1, shape=(700,))), 30)


@kind("tiny")
def tiny_transitions(make: Maker) -> Question:
    """The data force a start of probability 1e-100, and moves of 1e-30 and 1e-300."""
    model = HMM([1, 1e-100], [[1, 1e-300], [1e-30, 1]], make.emissions(2, FAR / 2))
    return make.runs(model, (1, 500), (0, 900), (1, 900))


@kind("tiny", _named("categorical", "gaussian"))
def small_transitions(make: Maker) -> Question:
    """The data force a start of probability 1e-15, and transitions of 1e-10 and 1e-35, which float32 still holds."""
    model = HMM([1, 1e-15], [[1, 1e-35], [1e-10, 1]], make.emissions(2, FAR / 2))
    return make.runs(model, (1, 80), (0, 130), (1, 130))


@kind("tiny", _named("categorical"))
def tiny_emissions(make: Maker) -> Question:
    """Symbols of probability down to 1e-300 in every state."""
    emissions = Categorical([[0.7, 0.3, 1e-300, 1e-20], [0.4, 0.6, 3e-299, 1e-23]])
    return make.model(2, emissions), [steps(0, 2, 2, 2, 1, 3, 0, 0, 3, 1, 2, 0)]


@kind("tiny", _named("categorical"))
def tiny_posteriors(make: Maker) -> Question:
    """Posteriors, and learned probabilities, of every size down to 1e-13, and of 1e-40."""
    falling = 0.1 ** np.append(np.arange(14), 40)
    emissions = Categorical([np.full(15, 1 / 15), falling / falling.sum()])
    return make.model(2, emissions), [steps(0, symbol) for symbol in range(15)]


@kind("tiny", _named("categorical"), ("viterbi",))
def tiny_close_calls(make: Maker) -> Question:
    """Starts, moves and emissions of 1e-110 and less decide the best path by 1e-8 nats."""
    return _balanced([1, 1e-160], [[1, 1e-130], [1e-110, 1]])


@kind("tiny", lambda name, family: family.outlier is not None)
def outlier(make: Maker) -> Question:
    """One observation whose density underflows in every state."""
    model, (x,) = make.sampled(make.model(2), 60)
    x[7] = make.family.outlier
    return model, [x]


@kind("fading")
def fading(make: Maker) -> Question:
    """A state falls 1,000 nats behind, and then wins."""
    return make.runs(HMM(*LEFT_TO_RIGHT, make.emissions(2, FAR)), (0, 1), (1, BEYOND_RANGE), (0, 2 * BEYOND_RANGE))


@kind("fading")
def fading_backward(make: Maker) -> Question:
    """The winning state falls 1,000 nats behind in the backward pass alone."""
    model = HMM([0.4, 0.6], np.eye(2), make.emissions(2, FAR))
    return make.runs(model, (0, 2 * BEYOND_RANGE), (1, BEYOND_RANGE))


@kind("fading", _named("categorical"))
def fading_slowly(make: Maker) -> Question:
    """A change-point model with everyday numbers: 400 ones, then 800 zeros."""
    model = HMM([1, 0], [[0.99, 0.01], [0, 1.0]], Categorical([[0.9, 0.1], [0.1, 0.9]]))
    return model, [np.repeat([1, 0], [400, 800])]


@kind("fading", _named("categorical"))
def fading_far(make: Maker) -> Question:
    """A state falls 20,000 nats behind, beyond long doubles too, and then wins."""
    return HMM(*LEFT_TO_RIGHT, Categorical([[1, 1e-36], [1e-36, 1]])), [np.repeat([0, 1, 0], [1, 250, 500])]


@kind("fading", _named("categorical"))
def barred_start(make: Maker) -> Question:
    """The data favour, by 20,000 nats, a state in which the chain cannot start."""
    return HMM([1, 0], np.eye(2), Categorical([[1, 1e-36], [0.5, 0.5]])), [np.repeat([1, 0], [250, 1])]


@kind("fading", _named("categorical"))
def barred_symbol(make: Maker) -> Question:
    """The first, a middle or the last symbol rules out a state that the others favour by 20,000 nats."""
    model = HMM([0.4, 0.6], np.eye(2), Categorical([[1, 1e-36], [0.0, 1]]))
    return model, [np.where(np.arange(251) == barred, 0, 1) for barred in (0, 248, 250)]


@kind("units", _real)
def offset(make: Maker) -> Question:
    """Means near 1e9, with variances near 1."""
    return make.sampled(make.model(2, make.emissions(2, offset=1e9)), 60)


@kind("units", _named("gaussian", "diagonal-gaussian", "multivariate-gaussian"))
def modest_offset(make: Maker) -> Question:
    """Means near 10,000, with variances near 1, which float32 still holds."""
    return make.along(make.model(2, make.emissions(2, offset=1e4)), np.repeat([0, 1], 6))


@kind("units", _named("gaussian", "diagonal-gaussian", "multivariate-gaussian"))
def modest_units(make: Maker) -> Question:
    """Standard deviations near 1e-8, which float32 still holds."""
    return make.sampled(make.model(2, make.emissions(2, unit=1e-8)), 60)


@kind("units", _real)
def small_units(make: Maker) -> Question:
    """Standard deviations near 1e-20."""
    return make.sampled(make.model(2, make.emissions(2, unit=1e-20)), 60)


@kind("units", _real)
def large_units(make: Maker) -> Question:
    """Standard deviations near 1e20."""
    return make.sampled(make.model(2, make.emissions(2, unit=1e20)), 60)


@kind("units", _named("diagonal-gaussian", "multivariate-gaussian", "tied-multivariate-gaussian"))
def mixed_units(make: Maker) -> Question:
    """Features with standard deviations near 1e-4, 1 and 1e4."""
    return make.sampled(make.model(2, make.emissions(2, unit=np.array([1e-4, 1, 1e4]))), 60)


@kind("units", _named("poisson"))
def large_counts(make: Maker) -> Question:
    """Counts near a million."""
    return make.sampled(make.model(2, Poisson([1e6, 1.002e6])), 60)


@kind("impossible", _barred, QUANTITIES[:1])
def impossible(make: Maker) -> Question:
    """No path gets past the last, a middle or the first step; one sequence is possible."""
    assert make.family.barred
    emissions, both, second = make.family.barred
    sequences = [steps(*(second if step == barred else both for step in range(4))) for barred in (3, 1, 0, None)]
    return HMM([1, 0], [[1.0, 0], [0.4, 0.6]], emissions), sequences


@kind("impossible", _named("categorical"), QUANTITIES[:1])
def never_emitted(make: Maker) -> Question:
    """A symbol that no state emits."""
    return make.model(2, Categorical([[0.7, 0, 0.3], [0.4, 0, 0.6]])), [steps(0, 2, 1, 0)]


@kind("unused")
def unused_state(make: Maker) -> Question:
    """Nothing leads to the middle state."""
    return make.sampled(HMM([0.6, 0, 0.4], [[0.7, 0, 0.3], [0.2, 0.5, 0.3], [0.4, 0, 0.6]], make.emissions(3)), 60)


@kind("unused")
def rare_state(make: Maker) -> Question:
    """A state with an expected count near 1e-7, which is still enough to learn from."""
    transitions = [[0.7, 2e-9, 0.3 - 2e-9], [0.4, 0.3, 0.3], [0.4, 1e-9, 0.6 - 1e-9]]
    return make.sampled(HMM([0.6, 0, 0.4], transitions, make.emissions(3, 0.5)), 30)


@kind("unused", _named("categorical"))
def unused_move(make: Maker) -> Question:
    """The symbols give the states away, and some moves that the model allows are never made."""
    return make.model(3, Categorical(np.eye(3))), [steps(0, 0, 1, 1, 1, 2, 0, 1), steps(1, 2, 0)]


@kind("end", needs="end")
def ending(make: Maker) -> Question:
    """End probabilities that differ by state."""
    model, sequences = make.sampled(make.model(3), 30, 9, 2, 30, 1)
    end = np.array([0.02, 0.3, 0.1])
    return HMM(model.start, model.transitions * (1 - end[:, None]), model.emissions, end=end), sequences


@kind("end", needs="end")
def forced_ending(make: Maker) -> Question:
    """Only a state 1,000 nats behind may end the sequence."""
    emissions = make.emissions(2, FAR)
    return make.runs(HMM([0.5, 0.5], [[1.0, 0], [0, 0.9]], emissions, end=[0, 0.1]), (0, BEYOND_RANGE))


@kind("end", quantities=QUANTITIES[:1], needs="end")
def cannot_end(make: Maker) -> Question:
    """A sequence too short to reach the state that may end it."""
    transitions = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 0.8]]
    return make.along(HMM([1, 0, 0], transitions, make.emissions(3), end=[0, 0, 0.2]), [0, 1], [0, 1, 2, 2])


@kind("missing", needs="missing")
def missing_steps(make: Maker) -> Question:
    """Whole steps are missing: the first, the last, a run, and all of one sequence."""
    model, sequences = make.sampled(make.model(3), 60, 2)
    first, second = (x.astype(float) for x in sequences)
    first[[0, 9, 10, 11, 30, -1]] = second[:] = np.nan
    return model, [first, second]


@kind("missing", lambda name, _: name not in ("categorical", "gaussian", "poisson", "precomputed"), needs="missing")
def missing_features(make: Maker) -> Question:
    """A fifth of the single values are missing."""
    model, (x,) = make.sampled(make.model(2), 60)
    return model, [np.where(make.rng.random(x.shape) < 0.2, np.nan, x)]
