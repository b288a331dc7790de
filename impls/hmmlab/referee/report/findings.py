"""The rows of one comparison, sorted by kind and put into words."""

from collections import defaultdict

from hmmlab.display import printable, table
from hmmlab.formats.rows import Row
from hmmlab.referee.verdicts import MISSING, NOT_JUDGED, REFERENCE, RIGHT, UNSUPPORTED, WRONG, Verdict


def in_steps(count: int) -> str:
    return f"{count:,} step{'s' * (count != 1)}"


class Findings:
    def __init__(self, rows: list[Row]) -> None:
        kinds: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            kinds[row["kind"]].append({name: value for name, value in row.items() if name != "kind"})
        self.overview = kinds["overview"][0]
        self.log_likelihood = float(self.overview["log_likelihood"])
        self.verdicts = {(row["backend"], row["quantity"]): row for row in kinds["verdict"]}
        self.timings = {(row["backend"], row["quantity"]): row for row in kinds["timing"]}
        self.histories = {row["backend"]: row["values"] for row in kinds["history"] if row["values"]}
        self.decoded = next(iter(kinds["decoded"]), None)
        self.script = next((row["script"] for row in kinds["reproduction"]), None)
        self.backends = list(dict.fromkeys(backend for backend, _ in self.verdicts))
        self.steps: dict[str, int] = {quantity: row["steps"] for (_, quantity), row in self.verdicts.items()}
        self.partial = bool(min(self.steps.values()) < self.overview["steps"])
        self.timed_steps: int = next((row["steps"] for row in self.timings.values()), 0)

    def seconds(self, backend: str, quantity: str) -> float | None:
        return self.timings.get((backend, quantity), {}).get("median")

    def outcome(self, backend: str, quantity: str) -> str:
        """The verdict, with the precision if that is not float64."""
        row = self.verdicts[backend, quantity]
        single = row.get("precision") == "float32" and row["verdict"] in (*RIGHT, WRONG)
        return str(row["verdict"]) + " in float32" * single

    def extent(self, count: int) -> str:
        return f"the first {in_steps(count)}" if count < self.overview["steps"] else in_steps(count)

    def title(self, quantity: str) -> str:
        return {"viterbi": "Viterbi path", "em": f"{self.overview['updates']} EM updates"}.get(quantity, quantity)

    def facts(self) -> dict[str, str]:
        about = self.overview["about"]
        several = f" in {self.overview['sequences']:,} sequences" * (self.overview["sequences"] > 1)
        return {
            "Data": f"{about['data']}, {in_steps(self.overview['steps'])}{several}",
            "Model": f"{about['model']}; log-likelihood {self.log_likelihood:.6f}",
            "EM from": about["start"],
        }

    def verdict_table(self, style: str) -> str:
        def cell(row: Row) -> str:
            error = f" ({row['error']:.0e})" if row["error"] and row["verdict"] != REFERENCE else ""
            return self.outcome(row["backend"], row["quantity"]) + error

        body = [[name, *(cell(self.verdicts[name, quantity]) for quantity in self.steps)] for name in self.backends]
        judged = self.steps["posteriors"]
        corner = f"on {self.extent(judged)}" if judged < self.overview["steps"] else "backend"
        return table([corner, *map(self.title, self.steps)], body, style)

    def time_table(self, style: str) -> str:
        def milliseconds(backend: str, quantity: str) -> float | None:
            seconds = self.seconds(backend, quantity)
            return seconds and float(f"{1000 * seconds:.3g}")

        timed = dict.fromkeys(backend for backend, _ in self.timings)
        body = [[name, *(milliseconds(name, quantity) for quantity in self.steps)] for name in timed]
        titles = [self.title(quantity) if quantity != "em" else "EM update" for quantity in self.steps]
        return table([f"ms on {self.extent(self.timed_steps)}", *titles], body, style) if body else ""

    def notes(self) -> list[str]:
        """Why a backend failed or gave no answer, or was not judged."""
        reasons: dict[tuple[str, str], list[str]] = defaultdict(list)  # By place and reason: the backends.
        for (backend, quantity), row in self.verdicts.items():
            verdict = Verdict(row["verdict"], sequence=row["sequence"], step=row["step"], detail=row["detail"])
            if verdict.note and not (verdict.right and quantity != "em"):
                general = verdict.verdict in (MISSING, UNSUPPORTED)
                place = NOT_JUDGED if verdict.verdict == NOT_JUDGED else self.title(quantity)
                reasons["" if general else place, verdict.note].append(backend)
        for (backend, quantity), row in self.timings.items():
            if "failure" in row:
                reasons[f"time of {self.title(quantity)}", row["failure"]].append(backend)
        return [
            f"{', '.join(dict.fromkeys(who))} ({place}): {why}" if place else why
            for (place, why), who in reasons.items()
        ]

    def summary(self) -> str:
        judged, followed, steps = self.steps["posteriors"], self.steps["em"], self.overview["steps"]
        cuts = [f"Only the first {judged:,} of {steps:,} steps were judged."] * (judged < steps)
        cuts += [f"EM was judged on only the first {followed:,} of {steps:,} steps."] * (followed < judged)
        return " ".join([*cuts, self.overview["summary"]])

    def text(self) -> str:
        facts = "\n".join(f"{name + ':':9}{printable(fact)}" for name, fact in self.facts().items())
        notes = "\n".join(map(printable, self.notes()))
        parts = [facts, self.verdict_table("simple"), self.time_table("simple"), notes, self.summary()]
        return "\n\n".join(filter(None, parts))

    def record(self) -> Row:
        """What `--json` prints."""
        overview = {name: value for name, value in self.overview.items() if name != "model"}
        lists = {"rows": list(self.verdicts.values()), "timings": list(self.timings.values())}
        words = {"summary": self.summary(), "notes": self.notes(), "reproduction": self.script}
        numbers = {"log_likelihood": self.log_likelihood, "histories": self.histories}
        extent = {
            "partial": self.partial,
            "steps_judged": self.steps["posteriors"],
            "em_steps_judged": self.steps["em"],
        }
        return {"agree": overview["agree"]} | extent | overview | lists | words | numbers
