"""The examples of the README and the docs, run page by page in an empty folder.

`python` blocks share one namespace, and are doctests if they hold a prompt. In `console` blocks the lines under a
command must match its output, with `...` as a wildcard. A block that begins `# file: NAME` is saved as NAME.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

mpl.use("agg")


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, text) for kind, text in blocks if kind in ("python", "console") or text.startswith("# file: ")]


def run_python(text, namespace, page):
    if ">>>" not in text:
        exec(compile(text, page.name, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(text, namespace, page.name, page.name, 0)
    assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
    namespace.update(test.globs)


def run_console(text):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, expected = entry.partition("\n")
        done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8", env=environment)
        assert expected or done.returncode == 0, f"{command}\n{done.stderr}"
        assert doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), (
            f"{command}\n{done.stdout}{done.stderr}"
        )


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch, data_file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if any("data/" in text for _, text in examples(page)):
        (tmp_path / "data").symlink_to(data_file("earthquakes.csv").parent.resolve())
    namespace = {"__name__": "example"}
    for kind, text in examples(page):
        if text.startswith("# file: "):
            heading, _, content = text.partition("\n")
            Path(heading.removeprefix("# file: ")).write_text(content, encoding="utf-8")
        elif kind == "python":
            run_python(text, namespace, page)
        else:
            run_console(text)


@pytest.mark.parametrize("page", [*PAGES, *sorted((ROOT / "results").rglob("*.md"))], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
