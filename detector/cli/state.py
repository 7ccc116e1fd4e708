"""`detector backup`, `restore` and `rebuild`, which work on the hub's state folder."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from detector.app.settings import STATE_IN_OUT
from detector.cli import options, progress
from detector.cli.framework import READABLE, Command, option
from detector.cli.framework import options as together
from producers.errors import InputError

state_options = together(
    option("--state", type=options.FOLDER, help="The hub's state folder, as given to `detector run`."),
    option("--out", type=options.FOLDER, help="For a run with no --state, its --out."),
)


def _state_folder(given: dict[str, Any]) -> Path:
    if not (given["state"] or given["out"]):
        raise click.UsageError("give --state, or the --out of a run that has none; a hub on Kafka logs its folder")
    return Path(given["state"] or given["out"] / STATE_IN_OUT)


@click.command(cls=Command)
@click.argument("archive", metavar="FILE.tar.gz", type=click.Path(dir_okay=False, path_type=Path))
@state_options
def backup(archive: Path, **given: Any) -> None:
    """Save the labels, incidents, allowlist and models of a hub, even while it runs."""
    state = _state_folder(given)
    from detector.hub.backup import back_up

    back_up(state, archive)
    click.echo(f"Saved {state} in {archive}.")


@click.command(cls=Command)
@click.argument("archive", metavar="FILE.tar.gz", type=READABLE)
@state_options
def restore(archive: Path, **given: Any) -> None:
    """Put a backup in place of a stopped hub's state. What was there is kept beside it."""
    state = _state_folder(given)
    from detector.hub import backup

    replaced = backup.restore(archive, state)
    click.echo(f"Restored {archive} to {state}." + (f" The state that was there is in {replaced}." if replaced else ""))


@click.command(cls=Command)
@options.files(required=False)
@state_options
@options.seed
def rebuild(paths: tuple[Path, ...], seed: int, **given: Any) -> None:
    """Build the site's own model again, and keep its labels and incidents.

    With FILE..., it trains on those logs now. Without, the hub trains on the next day's traffic. A hub that is
    running needs no restart.
    """
    state = _state_folder(given)
    from detector.hub.baseline import SITE_MODEL, Baseline
    from detector.training.baseline_notes import MAX_SESSIONS, describe_baseline, is_provisional

    if not (state / SITE_MODEL).is_dir():
        raise InputError(
            f"{state} holds no model of the site's own. If the hub runs with --model, make a new one with "
            "`detector train --baseline`, and restart the hub with that; its labels and incidents stay"
        )
    with closing(Baseline(state, seed)) as baseline:
        if paths:
            from detector.training.baseline import train_baseline
            from detector.training.sample import sample_sessions
            from detector.training.train import STEPS
            from producers.reader import Reader

            with progress.steps("training", STEPS) as advance:
                batches = Reader(paths, given["format"]).batches()
                model = train_baseline(
                    sample_sessions(batches, MAX_SESSIONS, seed, labelled=False), seed, advance=advance
                )
            baseline.start_afresh(model, rebuild=is_provisional(model.notes))
            click.echo(f"The hub will serve model {model.name}.\n{describe_baseline(model.notes)}")
        elif baseline.model:
            baseline.start_afresh(baseline.model, rebuild=True)
            click.echo("The hub will gather a day of traffic and build a new model. Until then the present one serves.")
