"""The `detector` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import click

from detector import __version__
from detector.cli import (
    alert,
    check,
    demo,
    evaluate,
    fetch,
    hunt,
    labelling,
    replay,
    reproduce,
    run,
    search,
    simulate,
    state,
    train,
)

COMMANDS = (
    demo.demo, hunt.hunt,
    fetch.fetch, simulate.write_simulated, train.train, evaluate.evaluate, reproduce.reproduce, run.run,
    replay.replay, search.search, check.check, labelling.label, labelling.models, alert.send_test_alert,
    state.backup, state.restore, state.rebuild,
)  # fmt: skip


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """A streaming network traffic detector that learns from a handful of labels.

    Any option can also come from a TOML file (--config) or a DETECTOR_* variable.
    """
