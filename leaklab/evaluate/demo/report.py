"""The demo's report: one HTML file, with its pictures inside it."""

import base64
import shlex
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from leaklab.canvas import Canvas
from leaklab.evaluate.demo import conclusions, experiment, figures
from leaklab.evaluate.demo.results import DemoResult
from leaklab.evaluate.viewer.viewing import view


def write(demo: DemoResult) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["source"] = _source
    template = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        demo=demo,
        quote=shlex.quote,
        experiment=experiment,
        figures=figures,
        viewer=_viewer(demo),
        summary=demo.summary(),
        cells=conclusions.table(demo),
    )
    demo.report.write_text(page, encoding="utf-8")


def _viewer(demo: DemoResult) -> str:
    nct, ctp = demo.findings["gcm-nct"], demo.findings["gcm-ctp"]
    return view(nct.tvla_traces, ctp.tvla_traces, tvla=[nct.tvla, ctp.tvla]).iframe()


def _source(figure: Canvas) -> str:
    return f"data:image/png;base64,{base64.b64encode(figure.png()).decode()}"
