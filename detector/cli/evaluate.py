"""`detector evaluate`"""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from detector.cli import options, progress
from detector.cli.framework import Command, gather, option, print_json, stop_on_signals
from detector.learning.policy import LearningPolicy


def _html_path(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Path | None:
    """Checked before the work starts, and so that a slip in the order of arguments overwrites no dataset."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} does not end in .html")
    return path


report_option = option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.html",
    callback=_html_path,
    help="Also write tables and plots as one page, which needs no network.",
)


@click.command(cls=Command)
@options.files(required=True)
@option("--model", type=options.FOLDER, required=True, help="A folder from `detector train`.")
@option("--stream", is_flag=True, help="Test, then train: learn from a budget of the files' labels, as `run` would.")
@options.learning
@option("--by", type=click.Choice(["day", "month"]), help="Also measure each period apart.")
@option("--out", type=options.FOLDER, help="Also write the verdicts, as `run` does, to a new folder.")
@report_option
@options.json_output
def evaluate(**given: Any) -> None:
    """Measure a model on labelled sessions."""
    if not given["stream"]:
        _refuse_learning_options()

    from detector.evaluation import evaluate as evaluating
    from detector.evaluation.tables import evaluation_tables, print_tables
    from detector.models.storage import load_model
    from detector.stream.loop import Status

    status = Status()
    stop_on_signals(status.stop)
    model, learning = load_model(given["model"]), gather(LearningPolicy, given, enabled=given["stream"])
    with progress.counting("scored", lambda: status.sessions):
        evaluation = evaluating.evaluate(
            model, given["paths"], learning, format=given["format"], out=given["out"], by=given["by"], status=status
        )
    if given["as_json"]:
        print_json(evaluation.summary())
    else:
        print_tables(evaluation_tables(evaluation.summary()))
    if given["report"]:
        from detector.evaluation.report import evaluation_page

        evaluation_page(evaluation, given["paths"]).write(given["report"])


def _refuse_learning_options() -> None:
    """Only those that were typed, since a file or variable may set them for `run`."""
    source = click.get_current_context().get_parameter_source
    for field in fields(LearningPolicy):
        typed = source(field.name) == click.core.ParameterSource.COMMANDLINE
        if typed and field.name not in ("seed", "ambiguous_share"):
            raise click.UsageError(f"--{field.name.replace('_', '-')} needs --stream; without it the model is frozen")
