"""The figure files and the one self-contained HTML page."""

import base64
import io
from importlib import resources
from pathlib import Path

import jinja2

from hmmlab.formats.atomic import replacing
from hmmlab.formats.model_file import from_record
from hmmlab.plot.style import figure_file
from hmmlab.referee.report import figures
from hmmlab.referee.report.findings import Findings

PAGE = "report.html"
SECTIONS = {
    "Errors by backend": figures.errors,
    "Decoded states": figures.states,
    "EM convergence": figures.convergence,
    "Runtime": figures.runtime,
}


def write_report(found: Findings, folder: Path, suffix: str = "png") -> None:
    """The figure files have the format `suffix`; the page holds PNG copies."""
    sections = []
    for title, draw in SECTIONS.items():
        with figure_file(file := folder / f"{draw.__name__}.{suffix}") as figure:
            caption, copy = draw(found, figure), io.BytesIO()
            if suffix != "png":
                figure.savefig(copy, format="png")
        sections.append((title, base64.b64encode(copy.getvalue() or file.read_bytes()).decode(), caption))
    source = resources.files("hmmlab.referee.report").joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(found=found, sections=sections, model=from_record(found.overview["model"])._repr_html_())
    with replacing(folder / PAGE) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
