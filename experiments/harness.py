"""What every experiment shares: options, saved rows, resuming, and its section of the results page.

An experiment gives `run` two functions. `tasks` yields named pieces of work, each of which returns rows.
`draw` turns the saved rows, and nothing else, into figures, each with one finding.
"""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from matplotlib.figure import Figure
from tqdm import tqdm

import hmmlab as hl
from hmmlab.formats.rows import Row, read_rows, write_rows
from hmmlab.plot.style import figure_file

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = {"hmmlab", "numpy", "numba", "hmmlearn", "pomegranate", "torch", "dynamax", "jax", "dask", "nltk"}
LEADING = ("agreement", "runtime")
INTRODUCTION = """\
`make experiments` rebuilds all of this in about an hour, and `python experiments/NAME.py` one part; an interrupted
run resumes. Each folder keeps its rows in `rows.jsonl`, from which `make figures` draws again without measuring
(`OPTIONS="--format svg"`, or `pdf`). Some experiments need the [public data](../docs/data.md)."""

Task = tuple[str, Callable[[], Iterable[Row]]]


class MissingDataError(Exception):
    """A public data file is absent, so the experiment that needs it is skipped."""


@dataclass
class Page:
    """An experiment's section of the results page."""

    folder: Path
    suffix: str
    parts: list[str] = field(default_factory=list)

    @contextmanager
    def figure(self, name: str, finding: str, size: tuple[float, float] = (7, 4)) -> Iterator[Figure]:
        with figure_file(self.folder / f"{name}.{self.suffix}", size) as figure:
            yield figure
        self.parts += [f"![{name}]({name}.png)", finding]

    def text(self, markdown: str) -> None:
        self.parts.append(markdown)


def data_file(options: argparse.Namespace, name: str) -> Path:
    path: Path = options.data / name
    if not path.exists():
        raise MissingDataError(f"{path} is absent; see docs/data.md")
    return path


def run(
    tasks: Callable[[argparse.Namespace], Iterable[Task]],
    draw: Callable[[list[Row], Page], None],
    configure: Callable[[argparse.ArgumentParser], object] = lambda parser: None,
) -> None:
    """The calling script's name is the experiment's, and its docstring is the title and the method."""
    script = sys.modules["__main__"]
    name, about = Path(sys.argv[0]).stem, (script.__doc__ or "").strip()
    options = _options(about, configure)
    folder = (options.out or ROOT / ("build/quick" if options.quick else "results")) / name
    folder.mkdir(parents=True, exist_ok=True)
    if not options.redraw:
        _measure(list(tasks(options)), folder, options.fresh)
    machine, *rows = read_rows(folder / "rows.jsonl")
    page = Page(folder, options.format)
    draw(rows, page)
    title, _, method = about.partition("\n\n")
    source = f"Made by `python experiments/{name}.py` on {machine['hardware']}, with {machine['software']}."
    text = "\n\n".join([f"# {title.rstrip('.')}", method, *page.parts, source])
    (folder / "README.md").write_text(text + "\n", encoding="utf-8")
    _gather(folder.parent)
    print(f"wrote {os.path.relpath(folder)}")


def _gather(results: Path) -> None:
    """The index page: every experiment's figures, each with its finding."""
    parts = ["# Results", INTRODUCTION]
    for page in sorted(results.glob("*/README.md"), key=lambda page: (page.parent.name not in LEADING, page)):
        name, text = page.parent.name, page.read_text(encoding="utf-8")
        parts.append(f"## {text.partition(chr(10))[0].lstrip('# ')}\n\n[Method, tables and machine]({name}/README.md)")
        for shown in re.findall(r"^!\[.*\n\n.*", text, re.MULTILINE):
            parts.append(re.sub(r"\]\((?!https?:)", f"]({name}/", shown))
    (results / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _options(about: str, configure: Callable[[argparse.ArgumentParser], object]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    default = os.environ.get("HMMLAB_DATA", ROOT.parent / "shared" / "data")
    parser.add_argument("data", nargs="?", type=Path, default=Path(default), help="the folder of public data")
    parser.add_argument("--out", type=Path, help="where the experiment's folder goes (default: results)")
    parser.add_argument("--quick", action="store_true", help="a smaller run, written to build/quick")
    parser.add_argument("--fresh", action="store_true", help="do not resume an interrupted run")
    parser.add_argument("--redraw", action="store_true", help="draw from the saved rows and measure nothing")
    parser.add_argument("--format", choices=["png", "svg", "pdf"], default="png", help="of the figures")
    configure(parser)
    return parser.parse_args()


def _measure(tasks: list[Task], folder: Path, fresh: bool) -> None:
    """Rows gather in a file of their own, which replaces the last results only when the run is complete."""
    partial = folder / "unfinished.jsonl"
    saved = read_rows(partial) if partial.exists() and not fresh else []
    rows, names = [_machine()], {name for name, _ in tasks}
    if saved[:1] == rows:
        rows += [row for row in saved[1:] if row["task"] in names]
    done = {row["task"] for row in rows[1:]}
    for name, work in tqdm([task for task in tasks if task[0] not in done], folder.name, disable=None):
        try:
            rows += [{"task": name} | row for row in work()]
        except MissingDataError as error:
            print(f"skipped {folder.name}, and kept its last results: {error}", file=sys.stderr)
            raise SystemExit(0) from None
        write_rows(rows, partial)
    write_rows(rows, folder / "rows.jsonl")
    partial.unlink(missing_ok=True)


def _machine() -> Row:
    cpu = Path("/proc/cpuinfo")
    lines = [line.partition(":") for line in cpu.read_text().splitlines()] if cpu.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in lines}
    chip = f"{facts['model name']} (family {facts['cpu family']})" if "cpu family" in facts else platform.machine()
    found = {item.name.lower(): item.version for item in metadata.distributions()}
    versions = [f"{name} {found[name]}" for name in sorted(LIBRARIES & found.keys())]
    return {
        "hardware": f"{hl.get_threads()} cores of {chip}, {platform.system()}",
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
    }
