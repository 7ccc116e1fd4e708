"""A report as one HTML file, with the plotting script inside it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from detector.evaluation.plots import Chart
from detector.evaluation.tables import Table
from producers.core.durable import write_atomically

log = logging.getLogger(__name__)


class Headline(NamedTuple):
    name: str
    value: str
    beside: str = ""
    """A figure to compare it with."""


@dataclass(frozen=True)
class Page:
    title: str
    introduction: str
    headlines: Sequence[Headline]
    sections: Mapping[str, Sequence[Table | Chart]]

    def write(self, path: Path) -> None:
        templates = Environment(loader=PackageLoader("detector.evaluation", "."), autoescape=True, trim_blocks=True)
        html = templates.get_template("page.html").render(vars(self), plotly=get_plotlyjs())
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, html.encode(errors="replace"))
        log.info("wrote %s", path)


def file_names(paths: Sequence[Path]) -> str:
    names = ", ".join(path.name or str(path) for path in paths[:5])
    return f"{names} and {len(paths) - 5} more" if len(paths) > 5 else names
