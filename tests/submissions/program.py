"""A correct program that speaks the protocol and knows nothing of hmmlab. An argument names a habit or a fault."""

import json
import sys
import time

import arrays
import numpy as np

habit = sys.argv[-1]


def result(function, model, tables):
    start, transitions = np.array(model["start"]), np.array(model["transitions"])
    if function == "em_step":
        return dict(zip(["start", "transitions"], arrays.em_step(start, transitions, tables)))
    with np.errstate(divide="ignore"):
        logs = np.log(start), np.log(transitions.T if habit == "transposed" else transitions)
    if function == "posteriors":
        return arrays.batch_posteriors(*logs, tables)
    return arrays.log_likelihoods(tables, *logs).round(4 if habit == "rounds" else 200)


def send(message):
    print("Working on {it} ...", "x" * 100_000 * (habit == "chatters"), file=sys.stderr)
    print(json.dumps(message, default=np.ndarray.tolist), flush=habit != "buffers")


print("Loading {packages}")
send({"protocol": 1, "functions": ["log_likelihood", "posteriors", "em_step"], "log_emissions": True})
for line in sys.stdin:
    request = json.loads(line)
    tables = [np.array(sequence["log_emissions"], float) for sequence in request["sequences"]]
    reply = {"id": request["id"]}
    if request["function"] == "viterbi":
        continue
    if request["function"] == "posteriors" and len(request["model"]["start"]) == 1:
        time.sleep(600 * (habit == "hangs"))
        if habit == "exits":
            sys.exit("out of memory")
        reply |= {habit: "not with one state"} if habit in ("unsupported", "error") else {}
    send(reply | {"result": result(request["function"], request["model"], tables)})
