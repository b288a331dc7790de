"""Edits of log_space.py. A broken one is (old text, new text, a case that catches it, words of its likely cause)."""

LOG = "return np.log(p)"
STEP = "log_sum(alpha[t - 1][:, None] + a, axis=0) + b[t]"
BACK = "log_sum(a + b[t + 1] + beta[t + 1], axis=1)"
SCORE = "return forward(*logs(model, x))[1]"
SMOOTHED = "np.exp(alpha + backward(*logs(model, x)) - total)"
BEST = "return scores.argmax(axis=0)"
SCORES = "scores = delta[:, None] + a"
POINTERS = "np.zeros(b.shape, int)"
PATH = "return np.array(path[::-1])"
LOOP = "for x in sequences:"
START = "np.mean([gamma[0] for gamma in gammas], axis=0)"
MOVES = "moves += xi.sum(axis=0)"
MOVE_ROWS = "rows(moves, model.transitions)"
SCATTER = "(gamma * (x[:, None] - means) ** 2).sum(axis=0)"
VARIANCES = "ratio(scatter, weights, emissions.variances)"
FIRST = "def em_step(model, sequences):"

HARMLESS = {
    "last of tied states": (BEST, "return len(scores) - 1 - scores[::-1].argmax(axis=0)"),
    "any tied state": (BEST, "return ((scores == scores.max(0)) * np.random.uniform(1, 2, scores.shape)).argmax(0)"),
    "path as a list": (PATH, "return [int(state) for state in path[::-1]]"),
    "16-bit pointers": (POINTERS, "np.zeros(b.shape, np.int16)"),
    "uniform unused rows": ("keepdims=True), old)", "keepdims=True), np.full(old.shape, 1 / old.shape[1]))"),
    "no data below 1e-12": ("totals > 0", "totals > 1e-12"),
    "rows normalised one by one": (
        f"return {SMOOTHED}",
        "both = alpha + backward(*logs(model, x))\n    return np.exp(both - log_sum(both, axis=1)[:, None])",
    ),
    "logs through base 2": (LOG, "return np.log2(p) * np.log(2)"),
    "long doubles": ("alpha = np.empty(b.shape, FLOAT)", "alpha = np.empty(b.shape, np.longdouble)"),
}

BROKEN = {
    "transposed": ("log(model.transitions)", "log(model.transitions.T)", "ordinary", "transition matrix is transposed"),
    "transposed backward": (BACK, BACK.replace("(a +", "(a.T +"), "ordinary", "backward pass"),
    "transposed in Viterbi": (SCORES, SCORES + ".T", "same-shapes", "transition matrix is transposed"),
    "base 2": (SCORE, SCORE + " / np.log(2)", "ordinary", "base 2"),
    "base 10": (SCORE, SCORE + " / np.log(10)", "ordinary", "base 10"),
    "mean per step": (SCORE, SCORE + " / len(x)", "ordinary", "mean per step"),
    "underflow": (SCORE, "return log(np.exp(forward(*logs(model, x))[1]))", "long", "underflow"),
    "underflow in posteriors": (
        SMOOTHED,
        "np.exp(alpha + backward(*logs(model, x))) / np.exp(total)",
        "long",
        "underflow",
    ),
    "underflow in Viterbi": (SCORES, "scores = log(np.exp(delta[:, None] + a))", "long", "underflow"),
    "underflow in the update": (
        "np.exp(alpha + beta - total)",
        "np.exp(alpha + beta) / np.exp(total)",
        "long",
        "underflow",
    ),
    "filtered": (SMOOTHED, "np.exp(alpha - log_sum(alpha, axis=1)[:, None])", "ordinary", "filtered"),
    "posterior decoding": (PATH, "return posteriors(model, x).argmax(axis=1)", "ordinary", "posterior decoding"),
    "pointers of the wrong step": ("pointers[t, path[-1]]", "pointers[t - 1, path[-1]]", "ordinary", ""),
    "sum for maximum": ("scores.max(axis=0) + b[t]", "log_sum(scores, axis=0) + b[t]", "ordinary", ""),
    "emission counted twice": (
        f"return {SMOOTHED}",
        (
            "both = alpha + backward(*logs(model, x)) + logs(model, x)[2]\n"
            "    return np.exp(both - log_sum(both, 1)[:, None])"
        ),
        "ordinary",
        "counts twice",
    ),
    "reversed path": (PATH, "return np.array(path)", "ordinary", "reversed"),
    "move before the first step": (
        "log(model.start)",
        "log(model.start @ model.transitions)",
        "ordinary",
        "before the first",
    ),
    "emission of the wrong step": (BACK, BACK.replace("b[t + 1]", "b[t]"), "ordinary", ""),
    "float32": (
        "alpha = np.empty(b.shape, FLOAT)",
        "alpha = np.empty(b.shape, np.float32)",
        "ordinary",
        "lower precision",
    ),
    "float32 in Viterbi": (
        SCORES,
        "scores = (delta[:, None] + a).astype(np.float32)",
        "nearly-tied",
        "lower precision",
    ),
    "posteriors to 10 decimals": (SMOOTHED, SMOOTHED + ".round(10)", "ragged", ""),
    "small posteriors dropped": (f"return {SMOOTHED}", f"return (g := {SMOOTHED}) * (g > 1e-9)", "tiny-posteriors", ""),
    "1e-12 added": (LOG, "return np.log(p + 1e-12)", "left-to-right", "floor"),
    "1e-300 added": (LOG, "return np.log(p + 1e-300)", "tiny-emissions", "floor"),
    "floor at the least float": (LOG, "return np.log(np.maximum(p, 5e-324))", "fading", "floor"),
    "log 0 is -1e30": (LOG, "return np.maximum(np.log(p), -1e30)", "impossible", "floor"),
    "NaN for impossible data": (
        SCORE,
        "return (s := forward(*logs(model, x))[1]) + 0 * s",
        "impossible",
        "probability of 0",
    ),
    "one shift for all states": (
        STEP,
        "log(np.exp(alpha[t - 1] - (m := max(alpha[t - 1].max(), -1e300))) @ np.exp(a)) + m + b[t]",
        "fading",
        "lost for good",
    ),
    "one shift in the backward pass": (
        BACK,
        "log(np.exp(a) @ np.exp((v := b[t + 1] + beta[t + 1]) - v.max())) + v.max()",
        "fading-backward",
        "lost for good",
    ),
    "beam of 5,000 nats": (
        SCORES,
        "scores = np.where(delta > delta.max() - 5e3, delta, -np.inf)[:, None] + a",
        "fading-far",
        "lost",
    ),
    "beam of 200 states": (
        SCORES,
        "scores = np.where(delta < np.sort(delta)[-200:][0], -np.inf, delta)[:, None] + a",
        "many-states",
        "",
    ),
    "8-bit pointers": (POINTERS, "np.zeros(b.shape, np.uint8)", "many-states", "8 bits"),
    "8-bit symbols": ("x.astype(int)", "x.astype(int).astype(np.uint8)", "many-symbols", ""),
    "16-bit index into the table": (
        "pointers[t, path[-1]]",
        "pointers.flat[(t * len(a) + path[-1]) % 2**16]",
        "long-and-wide",
        "",
    ),
    "states far behind in a long chain dropped": (
        STEP,
        f"np.where(t > np.arange(len(a)) + 64, -np.inf, {STEP}) if len(a) > 32 else {STEP}",
        "long-chain",
        "",
    ),
    "ties within 1e-6": (
        BEST,
        "return (scores >= scores.max(axis=0) - 1e-6).argmax(axis=0)",
        "nearly-tied",
        "tolerance",
    ),
    "first 10,000 steps": (SCORE, SCORE.replace("x)", "x[:10_000])"), "very-long", ""),
    "backward restarts in blocks": (BACK, f"{BACK} if (t + 1) % 4096 else 0", "long-memory", ""),
    "last full block dropped": (SCORE, SCORE.replace("x)", "x[: len(x) - (len(x) % 256 == 0)])"), "round-lengths", ""),
    "two steps at least": (PATH, "return np.array(path[::-1]) + 0 * x[1]", "ragged", ""),
    "cache by shape": (
        "    return log(model.start),",
        "    return vars(log).setdefault(str(b.shape), log(model.start)),",
        "same-shapes",
        "",
    ),
    "sorts its input": (SCORE, "total = forward(*logs(model, x))[1]\n    x.sort()\n    return total", "ordinary", ""),
    "start of the first sequence": (START, "gammas[0][0]", "ragged", "first sequence only"),
    "start from all steps": (START, "np.concatenate(gammas).mean(axis=0)", "ordinary", "all steps"),
    "start weighted by length": (START, "np.average([g[0] for g in gammas], 0, list(map(len, gammas)))", "ragged", ""),
    "start not updated": (START, "model.start", "ordinary", "start is not updated"),
    "sequences joined": (LOOP, "for x in [np.concatenate(sequences)]:", "ragged", "joined"),
    "single steps skipped": (
        FIRST,
        FIRST + "\n    sequences = [x for x in sequences if len(x) > 1] or sequences",
        "ragged",
        "",
    ),
    "first 1,000 sequences": (FIRST, FIRST + "\n    sequences = sequences[:1000]", "many-sequences", ""),
    "repeats dropped": (
        FIRST,
        FIRST + "\n    sequences = list({x.tobytes(): x for x in sequences}.values())",
        "one-step",
        "",
    ),
    "update on 5,000 steps": (FIRST, FIRST + "\n    sequences = [x[:5000] for x in sequences]", "very-long", ""),
    "last move not counted": (MOVES, "moves += xi[:-1].sum(axis=0)", "ordinary", ""),
    "moves averaged by sequence": (MOVES, MOVES + " / len(x)", "ragged", ""),
    "moves from marginals": (MOVES, "moves += gammas[-1][:-1].T @ gammas[-1][1:]", "ordinary", "product"),
    "pseudocount of 1e-15": (MOVE_ROWS, "rows(moves + 1e-15, model.transitions)", "left-to-right", "floor"),
    "no data below 1e-6": ("totals > 0", "totals > 1e-6", "rare-state", ""),
    "0 / 0 for unused states": (
        MOVE_ROWS,
        "moves / moves.sum(axis=1, keepdims=True)",
        "one-step",
        "no expected counts",
    ),
    "deviations for variances": (
        "FLOAT(emissions.variances)\n",
        "FLOAT(emissions.variances) ** 2\n",
        "gaussian/ordinary",
        "standard deviations",
    ),
    "density before its log": (
        "b[seen] = densities(model.emissions, x[seen])",
        "b[seen] = log(np.exp(densities(model.emissions, x[seen])))",
        "gaussian/outlier",
        "density underflows",
    ),
    "scatter about the old means": (
        SCATTER,
        SCATTER.replace("means", "emissions.means"),
        "gaussian/ordinary",
        "old means",
    ),
    "raw second moments": (SCATTER, "x**2 @ gamma - weights * means**2", "gaussian/offset", "cancel"),
    "fixed variance floor": (VARIANCES, f"np.maximum({VARIANCES}, 1e-12)", "gaussian/small-units", "units"),
    "no factorial": (" - gammaln(x + 1)[:, None]", "", "poisson/ordinary", "constant factor"),
    "fixed-lag smoothing": (
        BACK,
        f"{BACK} if len(b) - t < 3000 else log_sum(a + b[t + 1], axis=1)",
        "long-memory",
        "window",
    ),
    "path settled every 2,048 steps": (
        SCORES,
        "scores = np.where((t % 2048 > 0) | (delta == delta.max()), delta, -np.inf)[:, None] + a",
        "long-memory",
        "window",
    ),
    "start left out of Viterbi": (
        "delta, pointers = start + b[0]",
        "delta, pointers = b[0] + 0",
        "ordinary",
        "start probabilities",
    ),
    "last emission left out of Viterbi": (
        "scores.max(axis=0) + b[t]",
        "scores.max(axis=0) + b[t] * (t < len(b) - 1)",
        "ragged",
        "",
    ),
    "last state from the forward pass": (
        "best(delta + end)",
        "best(forward(start, a, b, end)[0][-1] + end)",
        "ragged",
        "",
    ),
    "last state of Viterbi unreachable": (BEST, "return scores[:256].argmax(axis=0)", "many-states", "many states"),
    "log-sum of the top two": (
        STEP,
        "log_sum(np.sort(alpha[t - 1][:, None] + a, axis=0)[-2:], axis=0) + b[t]",
        "ordinary",
        "",
    ),
    "terms 20 nats down dropped": (
        STEP,
        "log_sum(np.where((v := alpha[t - 1][:, None] + a) > v.max(0) - 20, v, -np.inf), axis=0) + b[t]",
        "rare-state",
        "",
    ),
    "tiny moves pruned": (
        "log(model.transitions)",
        "log(model.transitions * (model.transitions > 1e-100))",
        "tiny-transitions",
        "",
    ),
    "tiny start pruned": ("log(model.start)", "log(model.start * (model.start > 1e-50))", "tiny-transitions", ""),
    "float32 parameters in Viterbi": (SCORES, SCORES + ".astype(np.float32)", "nearly-tied", "lower precision"),
    "relative error of 1e-10": (SCORE, SCORE + " * (1 + 1e-10)", "ordinary", "slight"),
    "score never above -1e-9": (SCORE, "return min(forward(*logs(model, x))[1], -1e-9)", "one-symbol", ""),
    "score clipped at -1e4": (
        SCORE,
        "return s if (s := forward(*logs(model, x))[1]) == -np.inf else max(s, -1e4)",
        "very-long",
        "",
    ),
    "impossible data score 0": (SCORE, "return np.nan_to_num(forward(*logs(model, x))[1], neginf=0)", "impossible", ""),
    "posteriors clipped at 1e-13": (SMOOTHED, f"np.maximum({SMOOTHED}, 1e-13)", "left-to-right", "floor"),
    "posteriors squeezed": (SMOOTHED, SMOOTHED + ".squeeze()", "ragged", ""),
    "square posteriors transposed": (SMOOTHED, SMOOTHED + ".swapaxes(0, int(len(x) == model.n_states))", "square", ""),
    "unseen symbols keep their mass": (
        "rows(counts, emissions.probs)",
        "rows(np.where(counts > 0, counts, emissions.probs), emissions.probs)",
        "many-symbols",
        "",
    ),
    "symbols counted from the data": (
        "np.arange(emissions.probs.shape[1])",
        "np.arange(x.max(initial=0) + 1)",
        "many-symbols",
        "",
    ),
    "update damped by 1e-8": (START, f"(1 - 1e-8) * {START} + 1e-8 * model.start", "ordinary", "slight"),
    "update rounded to 9 decimals": (MOVE_ROWS, MOVE_ROWS + ".round(9)", "ordinary", ""),
    "learned moves below 1e-6 dropped": (MOVE_ROWS, f"(r := {MOVE_ROWS}) * (r > 1e-6)", "rare-state", ""),
    "learned emissions below 1e-12 dropped": (
        "rows(counts, emissions.probs)",
        "(r := rows(counts, emissions.probs)) * (r > 1e-12)",
        "tiny-posteriors",
        "",
    ),
    "sequences sorted in place": (FIRST, FIRST + "\n    sequences.sort(key=len)", "ragged", ""),
    "first 64 states updated": (MOVE_ROWS, f"np.vstack([{MOVE_ROWS}[:64], model.transitions[64:]])", "many-states", ""),
    "start floored in Viterbi": ("= start + b[0], ", "= np.maximum(start, -1e4) + b[0], ", "barred-start", "floor"),
    "emissions floored in Viterbi": ("max(axis=0) + b[t]", "max(axis=0) + b[t].clip(-745)", "barred-symbol", "floor"),
    "emissions floored backward": (BACK, BACK.replace("b[t + 1]", "b[t + 1].clip(-800)"), "barred-symbol", ""),
    "last vector of states dropped": (
        "alpha[-1] + end",
        "(alpha[-1] + end)[: len(a) - 8 * (len(a) % 8 == 0)]",
        "round-states",
        "",
    ),
    "first emission floored in Viterbi": ("= start + b[0], ", "= start + b[0].clip(-745), ", "barred-symbol", "floor"),
    "last move floored in Viterbi": (
        SCORES,
        SCORES + ".clip(-700 if t == len(b) - 1 else None)",
        "barred-symbol",
        "floor",
    ),
    "emissions in float32 in Viterbi": (
        "max(axis=0) + b[t]",
        "max(axis=0) + np.float32(b[t])",
        "close-calls",
        "lower precision",
    ),
    "start weighted in Viterbi": ("= start + b[0], ", "= 1.001 * start + b[0], ", "close-calls", ""),
    "staying penalised in Viterbi": (SCORES, SCORES + " - 1e-6 * np.eye(len(a))", "close-calls", ""),
    "last state within 1e-5": (
        "best(delta + end)",
        "np.isclose(delta, delta.max()).argmax()",
        "close-calls",
        "tolerance",
    ),
    "tiny moves raised in Viterbi": (SCORES, SCORES + ".clip(-230) + log(a > -np.inf)", "tiny-close-calls", ""),
    "unmade moves keep their mass": (
        MOVE_ROWS,
        "rows(np.where(moves > 0, moves, model.transitions), model.transitions)",
        "unused-move",
        "",
    ),
    "a path of its own for 6 to 16 states": (
        "log(model.transitions)",
        "log(model.transitions.swapaxes(0, int(6 <= model.n_states <= 16)))",
        "mid-sized",
        "",
    ),
    "end left out": ("log_sum(alpha[-1] + end)", "log_sum(alpha[-1])", "ending", "end probabilities are left out"),
    "end left out of Viterbi": ("best(delta + end)", "best(delta)", "ending", "end probabilities are left out"),
    "missing steps dropped": (
        SCORE,
        SCORE.replace("x)", "x if np.isnan(x).all() else x[~np.isnan(x)])"),
        "missing-steps",
        "missing steps",
    ),
}

# In float32 these edits change nothing, or less than rounding does, or only numbers beyond its range.
BELOW_FLOAT32 = {
    "float32", "float32 in Viterbi", "float32 parameters in Viterbi", "emissions in float32 in Viterbi",
    "posteriors to 10 decimals", "small posteriors dropped", "posteriors clipped at 1e-13", "1e-300 added",
    "floor at the least float", "ties within 1e-6", "no data below 1e-6", "terms 20 nats down dropped",
    "tiny moves pruned", "tiny start pruned", "relative error of 1e-10", "score never above -1e-9",
    "update rounded to 9 decimals", "update damped by 1e-8", "learned emissions below 1e-12 dropped",
    "staying penalised in Viterbi", "last state within 1e-5", "tiny moves raised in Viterbi",
}  # fmt: skip
FLOAT32_CATCHERS = {
    "underflow in the update": "small-transitions",
    "update on 5,000 steps": "long-memory",
    "raw second moments": "gaussian/modest-offset",
    "fixed variance floor": "gaussian/modest-units",
    "first 64 states updated": "long-chain",
    "start weighted in Viterbi": "modest-margins",
    "square posteriors transposed": "ragged",
}
# The same faults at float32's scale, and all other broken edits: (old text, new text, a case that catches it).
BROKEN_IN_FLOAT32 = {
    "float16": ("alpha = np.empty(b.shape, FLOAT)", "alpha = np.empty(b.shape, np.float16)", "ordinary"),
    "float16 in Viterbi": (SCORES, SCORES + ".astype(np.float16)", "modest-margins"),
    "posteriors to 3 decimals": (SMOOTHED, SMOOTHED + ".round(3)", "ragged"),
    "posteriors below 1e-4 dropped": (
        f"return {SMOOTHED}",
        f"return (g := {SMOOTHED}) * (g > 1e-4)",
        "tiny-posteriors",
    ),
    "posteriors clipped at 1e-5": (SMOOTHED, f"np.maximum({SMOOTHED}, 1e-5)", "left-to-right"),
    "1e-30 added": (LOG, "return np.log(p + 1e-30)", "small-transitions"),
    "floor at the least float32": (LOG, "return np.log(np.maximum(p, np.finfo(FLOAT).tiny))", "fading"),
    "ties within 1e-3": (BEST, "return (scores >= scores.max(axis=0) - 1e-3).argmax(axis=0)", "modest-margins"),
    "transitions below 1e-20 pruned": (
        "log(model.transitions)",
        "log((a := model.transitions) * (a > 1e-20))",
        "small-transitions",
    ),
    "start below 1e-12 pruned": ("log(model.start)", "log(model.start * (model.start > 1e-12))", "small-transitions"),
    "relative error of 1e-5": (SCORE, SCORE + " * (1 + 1e-5)", "one-step"),
    "update damped by 1e-3": (START, f"(1 - 1e-3) * {START} + 1e-3 * model.start", "square"),
    "1e-6 added to variances": (VARIANCES, f"{VARIANCES} + 1e-6", "gaussian/modest-units"),
} | {
    name: (old, new, FLOAT32_CATCHERS.get(name, catcher))
    for name, (old, new, catcher, _) in BROKEN.items()
    if name not in BELOW_FLOAT32
}
