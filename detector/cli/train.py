"""`detector train`"""

import logging
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from detector.cli import options, progress
from detector.cli.framework import Command, gather, option, print_json
from detector.cli.recipe import chosen_recipe, recipe_options
from detector.cli.replay import require_one_input
from producers.site.settings import SiteSettings

if TYPE_CHECKING:
    from detector.models.model import Model
    from producers.core.batch import Batch
    from producers.reader import Reader
    from producers.replay.sensor_topic import TopicReader

log = logging.getLogger(__name__)


@click.command(cls=Command)
@options.files(required=False)
@option("--from-topic", metavar="TOPIC", help="In place of files, what a sensor's topic holds now.")
@options.kafka
@option("--model", "folder", type=options.FOLDER, required=True, help="Where to save the model.")
@option("--baseline", is_flag=True, help="From a site's unlabelled Zeek or Suricata logs, and simulated attacks.")
@options.internal
@option(
    "--label-column", metavar="NAME", help="Learn from a CSV or Parquet table of your own, labelled in this column."
)
@option(
    "--benign", metavar="VALUE", multiple=True, help="The table's label for ordinary traffic; all others are attacks."
)
@option("--ignore", metavar="COLUMN", multiple=True, help="A column of the table not to learn from.")
@option("--use", metavar="COLUMN", multiple=True, help="Learn from it although it looks like an id, a time or a label.")
@recipe_options
@option(
    "--max-sessions",
    type=click.IntRange(100),
    help="A larger input is sampled as it is read.  [default: 2,400,000 for Kyoto; fewer for other formats]",
)
@options.seed
@options.json_output
def train(folder: Path, baseline: bool, seed: int, as_json: bool, **given: Any) -> None:
    """Train a model on labelled sessions, a table of your own, or a site's unlabelled baseline."""
    require_one_input(given)
    if baseline and given["preset"] != "default":
        raise click.UsageError("--baseline goes only with the default preset")
    is_table = given["label_column"] is not None
    if not is_table and (given["benign"] or given["ignore"] or given["use"] or given["format"] == "table"):
        raise click.UsageError("a table needs --label-column; --benign, --ignore and --use go with it")
    if is_table and (baseline or given["from_topic"] or given["format"] not in (None, "table")):
        raise click.UsageError(
            "--label-column is for a table in a file, so it excludes --baseline, --from-topic and --format"
        )

    from detector.models.storage import save_model
    from detector.training import train as training
    from detector.training.baseline import train_baseline
    from detector.training.baseline_notes import MAX_SESSIONS, describe_baseline
    from detector.training.sample import sample_sessions
    from detector.training.table import TableChoices, read_tables

    def read() -> "Batch":
        limit = given["max_sessions"] or (MAX_SESSIONS if baseline else None)
        if not reader:
            sessions = read_tables(given["paths"], gather(TableChoices, given), limit, seed)
        else:
            sessions = sample_sessions(reader.batches(), limit, seed, labelled=not baseline)
        log.info("training on %d %s sessions", len(sessions), sessions.schema.name)
        advance()
        return sessions

    recipe, fit = chosen_recipe(given), train_baseline if baseline else training.train
    reader = None if is_table else _reader(given, baseline)
    with progress.steps("training", training.STEPS + 1) as advance, closing(reader) if reader else nullcontext():
        model = fit(read(), recipe=recipe, seed=seed, advance=advance)  # held by no name here, so the fit can free them
    save_model(model, folder)
    if baseline and reader:
        reader.site.save_history(folder)
    if as_json:
        print_json(
            {
                "model": model.name,
                "schema": model.base.schema_name,
                "threshold": model.decision.threshold,
                **model.notes,
            }
        )
    elif baseline:
        click.echo(f"Saved model {model.name} in {folder}.\n{describe_baseline(model.notes)}")
    else:
        click.echo(summary(model, folder))


def _reader(given: dict[str, Any], baseline: bool) -> "Reader | TopicReader":
    site = SiteSettings(internal=given["internal"], detect=baseline)
    if given["from_topic"]:
        from producers.replay.sensor_topic import TopicReader

        return TopicReader(options.kafka_settings(given), given["from_topic"], site=site)
    from producers.reader import Reader

    return Reader(given["paths"], given["format"], site=site)


def summary(model: "Model", folder: Path) -> str:
    notes, held_out, threshold = model.notes, model.notes["held_out"], model.decision.threshold
    resolver = "with the resolver" if model.resolver else "no resolver helped"
    return f"""\
Saved model {model.name} in {folder}, from {notes["benign"]:,} benign and {notes["attacks"]:,} attack sessions.
On held-out sessions:
  accuracy         {held_out["accuracy"]:.2%}  ({resolver}; the ensemble alone {held_out["ensemble_accuracy"]:.2%})
  recall           {held_out["recall"]:.2%}
  false positives  {held_out["false_positive_rate"]:.2%}
  ambiguous        {held_out["ambiguous_share"]:.2%} of sessions (scores {threshold:g} to {1 - threshold:g}), \
holding {held_out["ambiguous_error_share"]:.0%} of the errors"""
