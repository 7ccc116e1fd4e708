"""`detector label` and `detector models`"""

import json
import re
import sys
from datetime import datetime
from typing import Any

import click

from detector.cli import options
from detector.cli.framework import Command, option, print_json
from detector.cli.hub_client import HubClient, hub_options
from producers.errors import DetectorError

_CLASSES = ("benign", "malicious")
_NOT_SPACE = re.compile(r"\S")
_LABELS_A_REQUEST = 200
"""Scoring may wait while the hub stores a request's labels."""


@click.command(cls=Command)
@click.argument("words", nargs=-1, required=True, metavar="[ID] benign|malicious")
@hub_options
def label(words: tuple[str, ...], hub: str, token: str | None) -> None:
    """Tell the hub what a session was.

    An ID is enough for a session that is up for review. For any other, such as a missed attack, leave the ID
    out (or give -) and pipe in its verdict, or many:

    \b
        grep 203.0.113.7 verdicts/benign.jsonl | detector label malicious
    """
    *ids, name = words
    if name not in _CLASSES:
        raise click.UsageError("the last word must be benign or malicious")
    piped = _piped_verdicts() if ids in ([], ["-"]) else [{"id": each} for each in ids]
    client, stored, replaced = HubClient(hub, token), 0, 0
    try:
        while part := piped[stored : stored + _LABELS_A_REQUEST]:
            replaced += client.call("/labels", [verdict | {"label": name} for verdict in part]).get("replaced", 0)
            stored += len(part)
    except DetectorError as error:
        if not stored:
            raise
        raise DetectorError(f"{error}. The first {stored} were labelled, and it is safe to send them again") from None
    click.echo(f"labelled {stored} {'session' if stored == 1 else 'sessions'} {name}")
    if replaced:
        click.echo(f"{replaced} had been given the opposite label, which is now replaced", err=True)


def _piped_verdicts() -> list[dict[str, Any]]:
    decoder, verdicts, end = json.JSONDecoder(), [], 0
    try:
        text = sys.stdin.read()
        while start := _NOT_SPACE.search(text, end):
            verdict, end = decoder.raw_decode(text, start.start())
            verdicts.append({**verdict})
    except (ValueError, TypeError):
        raise click.ClickException(f"verdict {len(verdicts) + 1} on standard input is not a JSON object") from None
    if not verdicts:
        raise click.ClickException("standard input holds no verdict")
    return verdicts


@click.command(cls=Command)
@click.argument("action", type=click.Choice(["list", "pin", "unpin", "rollback"]), default="list")
@click.argument("generation", type=click.IntRange(0), required=False)
@hub_options
@option("--limit", type=options.COUNT, default=20, help="How many of the latest generations to list.")
@options.json_output
def models(action: str, generation: int | None, hub: str, token: str | None, limit: int, as_json: bool) -> None:
    """List the model's generations with their evidence, or choose which serves.

    `pin GENERATION` and `rollback` hold their choice, whatever retraining finds, until `unpin`.
    """
    if (action == "pin") != (generation is not None):
        raise click.UsageError("a GENERATION goes with pin, and only with it")
    client = HubClient(hub, token)
    if action != "list":
        result = client.call(f"/models/{generation}/pin" if action == "pin" else f"/models/{action}", {})
        text = f"{result['serving']} is serving" + (
            "" if action == "unpin" else ", pinned until `detector models unpin`"
        )
    else:
        result = {"generations": client.call(f"/models?limit={limit}")}
        text = "\n".join(map(_describe, result["generations"]))
    if as_json:
        print_json(result)
    else:
        click.echo(text)


def _describe(generation: dict[str, Any]) -> str:
    mark = "pinned" if generation["pinned"] else "serving" if generation["serving"] else ""
    created = datetime.fromtimestamp(generation["created_at"])
    why = generation["evidence"].get("why", "as it came from `detector train`")
    return f"{generation['number']:>5} {mark:<7} {created:%Y-%m-%d %H:%M:%S}  {generation['outcome']:<9}  {why}"
