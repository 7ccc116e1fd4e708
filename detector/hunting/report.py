"""A hunt as one HTML file, with no script, that shows each finding's timeline."""

from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, PackageLoader

from detector.hunting.results import Hunt, iso
from producers.core.durable import write_atomically
from producers.core.notices import Finding

MAX_SHOWN = 500


def write_report(hunt: Hunt, path: Path, subject: str) -> None:
    """`subject` names what was read."""
    templates = Environment(loader=PackageLoader("detector.hunting", "."), autoescape=True, trim_blocks=True)
    templates.filters |= {"time": lambda seconds: iso(seconds).replace("T", " ")[:-1], "bars": _bars, "ticks": _ticks}
    html = templates.get_template("report.html").render(hunt=hunt, subject=subject, most=MAX_SHOWN)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, html.encode(errors="replace"))


def _bars(finding: Finding) -> Iterator[tuple[float, float, float]]:
    """The left edge, width and height of each, in percent."""
    highest, width = max(sessions for _, sessions in finding.timeline), 100 / max(len(finding.timeline), 30)
    for place, (_, sessions) in enumerate(finding.timeline):
        if sessions:
            yield round(place * width, 2), round(0.8 * width, 2), round(max(4, 100 * sessions / highest))


def _ticks(finding: Finding) -> list[float]:
    """Where each of the latest sessions falls between the first and last of them, in percent."""
    first, last = finding.latest[0], finding.latest[-1]
    return [round(0.2 + 99.6 * (time - first) / (last - first), 2) for time in finding.latest] if last > first else []
