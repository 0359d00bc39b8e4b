"""HTML: what Jupyter shows, and the self-contained page. The templates escape every value."""

import base64
import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.inference.plots.tables import posterior_table, report_table

if TYPE_CHECKING:
    from conjugant.inference.checking.report import Report
    from conjugant.inference.plots.canvas import Figure
    from conjugant.inference.posterior import Posterior

NOTEBOOK_ROWS, PAGE_ROWS = 20, 40


class Section(NamedTuple):
    """One report on a page."""

    title: str
    report: "Report"
    question: str = ""


@cache
def _template(name: str) -> Any:
    folder = files("conjugant.inference.plots")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda file: folder.joinpath(file).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def posterior_html(posterior: "Posterior") -> str:
    """The table or, while there is none, the reason: showing a posterior never raises."""
    try:
        table, problem = posterior_table(posterior, NOTEBOOK_ROWS), ""
    except (ImproperPosteriorError, DataError) as error:
        table, problem = None, str(error)
    return str(_template("parts.html").module.posterior(posterior, table, problem))


def report_html(report: "Report") -> str:
    return str(_template("parts.html").module.report(report, report_table(report, NOTEBOOK_ROWS)))


def write_page(path: str | os.PathLike[str], sections: Sequence[Section]) -> None:
    """Write the verdicts, tables and plots as one file that refers to no other."""

    def picture(figure: "Figure") -> dict[str, object]:
        data = base64.b64encode(figure.png(dpi=150)).decode()
        return {"data": data, "width": round(100 * figure.get_figwidth())}

    parts = [
        section._asdict()
        | {
            "table": report_table(section.report, PAGE_ROWS),
            "comparison": picture(section.report.plot()),
            "posterior": section.report.posterior and picture(section.report.posterior.plot()),
        }
        for section in sections
    ]
    Path(path).write_text(_template("page.html").render(sections=parts), encoding="utf-8")
