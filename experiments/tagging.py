"""Tagging English and Chinese, beside nltk.

Every tagger is trained on the train split and scored on the test split; the settings of `hl.Tagger` were chosen on the
dev splits. The data are UD English EWT (Silveira, Dozat, Manning and others) and Universal NER's Chinese GSDSimp
(Mayhew and others). A word is unknown if the training data lack that exact spelling. nltk's HMM has Lidstone
smoothing of 0.1. Its TnT has the capitalisation flag on; on English it also runs without, which is the default. Times
are of a newly trained tagger's first pass over the test split.
"""

import argparse
import functools
import gc
import itertools
import statistics
import time
from collections import Counter
from dataclasses import asdict

import numpy as np
from nltk.probability import LidstoneProbDist
from nltk.tag import hmm, tnt

import harness
import hmmlab as hl
from hmmlab.display import table
from hmmlab.formats.corpus_layout import read_corpus
from hmmlab.plot.style import PALETTE
from hmmlab.tagging.scores import compare_tags

ENGLISH, ENTITIES, WORDS = "English parts of speech", "Chinese entities", "Chinese word segmentation"
OURS, PLAIN, TNT, TNT_CASELESS, HMM = "hmmlab", "hmmlab, one state a tag", "nltk TnT", "nltk TnT, no case", "nltk HMM"
DICTIONARY = "longest match"
COLOURS = dict(zip((OURS, HMM, DICTIONARY, TNT, TNT_CASELESS, PLAIN), PALETTE))
SIZES, LABELLED, UPDATES, REPEATS = (100, 300, 1000, 3000), (100, 1000, 10000), 20, 3


def hmmlab_tagger(train, **options):
    return hl.Tagger.train(train, **options).tag_all


def tags_only(tag_sentences):
    return lambda sentences: [[tag for _, tag in sentence] for sentence in tag_sentences(sentences)]


def nltk_tnt(train, **options):
    tagger = tnt.TnT(**options)
    tagger.train(train)
    return tags_only(tagger.tagdata)


def nltk_hmm(train):
    trainer = hmm.HiddenMarkovModelTrainer()
    return tags_only(
        trainer.train_supervised(train, lambda counts, bins: LidstoneProbDist(counts, 0.1, bins)).tag_sents
    )


def character_tags(word):
    return "S" if len(word) == 1 else "B" + "M" * (len(word) - 2) + "E"


def longest_match(train):
    """From the left, take the longest word of the training data, or else one character."""
    marked = ("".join(letter + " " * (tag in "ES") for letter, tag in sentence) for sentence in train)
    dictionary = {word for text in marked for word in text.split()}
    longest = max(map(len, dictionary))

    def segment(letters):
        tags = ""
        while rest := "".join(letters[len(tags) : len(tags) + longest]):
            tags += character_tags(next((rest[:n] for n in range(len(rest), 1, -1) if rest[:n] in dictionary), rest[0]))
        return list(tags)

    return lambda sentences: list(map(segment, sentences))


TRAINERS = {
    OURS: hmmlab_tagger,
    PLAIN: functools.partial(hmmlab_tagger, split=False),
    TNT: functools.partial(nltk_tnt, C=True),
    TNT_CASELESS: nltk_tnt,
    HMM: nltk_hmm,
    DICTIONARY: longest_match,
}
ENTRANTS = {
    ENGLISH: (OURS, PLAIN, TNT, TNT_CASELESS, HMM),
    ENTITIES: (OURS, PLAIN, TNT, HMM),
    WORDS: (OURS, PLAIN, TNT, DICTIONARY),
}


@functools.cache
def read(path):
    corpus = read_corpus(str(path))
    columns = corpus.column(corpus.word_column(), "word"), corpus.column(corpus.tag_column(), "tag")
    return [list(zip(*sentence)) for sentence in zip(*columns)]


def splits(options, task):
    """The train and test sentences."""
    name = "ewt/en_ewt-ud-{}.conllu" if task == ENGLISH else "chinese/zh_gsdsimp-ud-{}.iob2"
    for split, most in (("train", 1500), ("test", 200)):
        sentences = read(harness.data_file(options, name.format(split)))[: most if options.quick else None]
        if task == WORDS:
            sentences = [[pair for word, _ in words for pair in zip(word, character_tags(word))] for words in sentences]
        yield sentences


def column(sentences, n):
    return [[pair[n] for pair in sentence] for sentence in sentences]


def timed(function, argument):
    gc.collect()
    begin = time.perf_counter()
    return function(argument), time.perf_counter() - begin


def is_valid(tags):
    """In IOB2, I-X follows only B-X or I-X. In BMES, M and E follow B and M, and nothing else does."""
    pairs = list(itertools.pairwise(["O", *tags, "O"]))
    if set(tags) <= set("BMES"):
        return all((before in "BM") == (after in "ME") for before, after in pairs)
    return all(before[1:] == after[1:] for before, after in pairs if after.startswith("I-"))


def scored(options, task, name, size=None):
    """Each timing is a newly trained tagger's first pass, since both libraries remember the words they have met."""
    train, test = splits(options, task)
    if size:
        train = [train[n] for n in np.random.default_rng(0).permutation(len(train))[:size]]
    raced = task == ENGLISH and name in (OURS, TNT, TNT_CASELESS) and not size
    for _ in range(REPEATS if raced else 1):
        tag_all, training = timed(TRAINERS[name], train)
        guesses, seconds = timed(tag_all, column(test, 0))
        scores = compare_tags(test, guesses, {word for sentence in train for word, _ in sentence})
        yield asdict(scores) | {
            "kind": "size" if size else "score",
            "data": task,
            "tagger": name,
            "training_words": sum(map(len, train)),
            "training_seconds": training,
            "seconds": seconds,
            "sentences": len(test),
            "invalid": None if task == ENGLISH else sum(not is_valid(tags) for tags in guesses),
        }


@functools.cache
def plain_vocabulary(path):
    """A categorical model needs a closed vocabulary: lower case, with one symbol for all words seen under twice."""
    counts = Counter(word.lower() for sentence in read(path) for word, _ in sentence)
    return {word: n for n, word in enumerate((word for word, count in counts.items() if count > 1), 1)}


def plain_model(options, labelled):
    """A model counted from the tags of some sentences, the training words, and the test words and tags."""
    train, test = splits(options, ENGLISH)
    index = plain_vocabulary(harness.data_file(options, "ewt/en_ewt-ud-train.conllu"))
    x, unseen = ([[index.get(word.lower(), 0) for word, _ in sentence] for sentence in part] for part in (train, test))
    chosen, tags = np.random.default_rng(0).permutation(len(train))[:labelled], column(train, 1)
    known = [x[n] for n in chosen], [tags[n] for n in chosen]
    return hl.fit_supervised(*known, smoothing=0.1, symbols=range(len(index) + 1)), x, unseen, column(test, 1)


def reestimated(options, labelled):
    """Baum-Welch on all the training words, without their tags, from the counted model."""
    model, x, unseen, gold = plain_model(options, labelled)
    words, lengths, gold = np.concatenate(x), list(map(len, x)), np.concatenate(gold)
    for update in range(UPDATES + 1):
        fit = hl.baum_welch(model, words, lengths=lengths, max_iter=1, tol=None, pseudocounts=1e-3)
        yield {
            "kind": "em",
            "labelled": min(labelled, len(x)),
            "update": update,
            "accuracy": float(np.mean(np.concatenate(hl.viterbi(model, unseen).names) == gold)),
            "log_likelihood": hl.log_likelihood(model, words, lengths=lengths) / len(words),
        }
        model = fit.model


def agreement(options):
    model, _, unseen, gold = plain_model(options, LABELLED[-1])
    result = hl.compare(model, unseen, quantities=("log-likelihood", "posteriors", "viterbi"))
    for row in result.rows:
        path = result.paths.get(row.backend) if row.quantity == "viterbi" else None
        right = None if path is None else float(np.mean(np.array(model.states)[path] == np.concatenate(gold)))
        yield row.record() | {"kind": "verdict", "accuracy": right, "summary": result.summary}


def tasks(options: argparse.Namespace):
    for task, names in ENTRANTS.items():
        for name in names:
            yield f"{task}: {name}", functools.partial(scored, options, task, name)
    for size, name in itertools.product(SIZES[: 3 if options.quick else None], (OURS, TNT)):
        yield f"{size} sentences: {name}", functools.partial(scored, options, ENGLISH, name, size)
    for labelled in LABELLED:
        yield f"Baum-Welch from {labelled}", functools.partial(reestimated, options, labelled)
    yield "backends", functools.partial(agreement, options)


def having(rows, **fields):
    return [row for row in rows if fields.items() <= row.items()]


def results(rows, task):
    """By tagger, with the median of repeated timings."""
    found = {name: having(rows, kind="score", data=task, tagger=name) for name in ENTRANTS[task]}
    times = ("seconds", "training_seconds")
    return {
        name: runs[0] | {key: statistics.median(run[key] for run in runs) for key in times}
        for name, runs in found.items()
    }


def bars(ax, by_name, key, label, scale=1, form="%.3f"):
    values = [row[key] * scale for row in by_name.values()]
    ax.bar_label(ax.barh(list(by_name), values, color=[COLOURS[name] for name in by_name]), fmt=form, padding=2)
    ax.set(xlabel=label, xlim=(0, 1.28 * max(values)), ylim=(len(values) - 0.4, -0.6))


def draw_english(rows, page):
    found = results(rows, ENGLISH)
    ours, peer = found[OURS], max(found[TNT], found[TNT_CASELESS], key=lambda row: row["accuracy"])
    fastest = min(found[TNT]["seconds"], found[TNT_CASELESS]["seconds"])
    finding = (
        f"On {ours['words']:,} English words, hmmlab tags {ours['accuracy']:.2%} correctly, and the better TnT "
        f"{peer['accuracy']:.2%}; of the {ours['unknown_words']:,} unknown words, {ours['unknown_accuracy']:.1%} and "
        f"{peer['unknown_accuracy']:.1%}. It tags at {fastest / ours['seconds']:.1f} times the speed of the faster "
        f"TnT, and trains in {ours['training_seconds']:.1f} s to TnT's {found[TNT]['training_seconds']:.1f} s."
    )
    with page.figure("english", finding, (9, 2.3)) as figure:
        axes = figure.subplots(1, 4, sharey=True)
        for ax, group in zip(axes, ("", "known_", "unknown_")):
            bars(ax, found, f"{group}accuracy", f"{group[:-1] or 'all'} words right (%)", 100, "%.2f")
            ax.set(xlim=(0, 128), xticks=[0, 50, 100])
        bars(axes[3], found, "seconds", "time to tag (s)", form="%.3g")


def draw_chinese(rows, page):
    entities, words = results(rows, ENTITIES), results(rows, WORDS)
    finding = (
        f"Entities: span F1 {entities[OURS]['f1']:.3f}, against {entities[TNT]['f1']:.3f} for TnT. Of "
        f"{entities[OURS]['sentences']} sentences, hmmlab gives {entities[OURS]['invalid']} an invalid sequence of "
        f"tags, TnT {entities[TNT]['invalid']} and nltk's HMM {entities[HMM]['invalid']}. Segmentation by character "
        f"tags: word F1 {words[OURS]['f1']:.3f}, with {words[OURS]['invalid']} invalid, against "
        f"{words[DICTIONARY]['f1']:.3f} for the longest match in the training dictionary."
    )
    with page.figure("chinese", finding, (8, 2)) as figure:
        for ax, found, label in zip(figure.subplots(1, 2), (entities, words), ("entity span F1", "word F1")):
            bars(ax, found, "f1", label)
            ax.set_xlim(0, 1.05)


def draw_sizes(rows, page):
    curves = {name: [*having(rows, kind="size", tagger=name), results(rows, ENGLISH)[name]] for name in (OURS, TNT)}
    leads = [100 * (ours["accuracy"] - theirs["accuracy"]) for ours, theirs in zip(*curves.values())]
    finding = (
        f"From {curves[OURS][0]['training_words']:,} to {curves[OURS][-1]['training_words']:,} training words, "
        f"hmmlab's accuracy minus TnT's lies between {min(leads):+.1f} and {max(leads):+.1f} points."
    )
    with page.figure("training-size", finding, (7, 2.8)) as figure:
        for ax, key, group in zip(figure.subplots(1, 2), ("accuracy", "unknown_accuracy"), ("all", "unknown")):
            for (name, curve), line in zip(curves.items(), ("o-", "^--")):
                sizes, shares = [row["training_words"] for row in curve], [100 * row[key] for row in curve]
                ax.semilogx(sizes, shares, line, color=COLOURS[name], label=name)
            ax.set(xlabel="English training words", ylabel=f"{group} words right (%)")
        ax.legend()


def draw_learning(rows, page):
    runs = {n: list(run) for n, run in itertools.groupby(having(rows, kind="em"), lambda row: row["labelled"])}
    changes = [f"{run[0]['accuracy']:.1%} to {run[-1]['accuracy']:.1%} from {n:,}" for n, run in runs.items()]
    gains = [run[-1]["log_likelihood"] - run[0]["log_likelihood"] for run in runs.values()]
    finding = (
        f"A plain categorical model is counted from some tagged sentences (update 0), then given {UPDATES} Baum-Welch "
        f"updates on all the training words without tags. The log-likelihood changes by {min(gains):+.2f} to "
        f"{max(gains):+.2f} nats a word, and the accuracy goes {', '.join(changes)} tagged sentences."
    )
    with page.figure("counting-and-baum-welch", finding, (7, 2.8)) as figure:
        left, right = figure.subplots(1, 2)
        for (n, run), line in zip(runs.items(), ("o-", "s--", "^:")):
            left.plot([row["log_likelihood"] for row in run], line, markersize=3, label=f"{n:,}")
            right.plot([100 * row["accuracy"] for row in run], line, markersize=3)
        for ax, label in ((left, "training log-likelihood (nats a word)"), (right, "test words right (%)")):
            ax.set(xlabel="Baum-Welch updates", ylabel=label, xticks=range(0, UPDATES + 1, 5))
        left.legend(title="tagged sentences counted")


def draw(rows, page):
    for part in (draw_english, draw_chinese, draw_sizes, draw_learning):
        part(rows, page)
    verdicts, keys = having(rows, kind="verdict"), ("backend", "quantity", "verdict", "error", "accuracy")
    page.text(f"The largest of these counted models, on the English test split. {verdicts[0]['summary']}")
    page.text(table(keys, [[row[key] for key in keys] for row in verdicts], "github", digits=4))


if __name__ == "__main__":
    harness.run(tasks, draw)
