"""What every command shares: settings from a file or variables, logging, errors, signals and output."""

import atexit
import ctypes
import gc
import json
import logging
import signal
import sys
import threading
import tomllib
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import fields
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from producers.errors import UNREAD_LOG, DetectorError, listing

Settings = TypeVar("Settings")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

READABLE = click.Path(exists=True, dir_okay=False, path_type=Path)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""More than a batch of messages, which are freed without a collection."""


def option(*names: str, **attributes: Any) -> Decorator:
    """An option that `DETECTOR_<NAME>` can set too."""
    variable = "DETECTOR_" + names[0].partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(*names, envvar=variable, show_default=True, **attributes)


def options(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def gather(kind: type[Settings], given: dict[str, Any], **others: Any) -> Settings:
    """The settings dataclass, from the options that have its fields' names."""
    return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given} | others)  # type: ignore[arg-type]


class Command(click.Command):
    """Adds `--config` and `--verbose`, and shows a failure that the user can act on as one line."""

    def __init__(self, *arguments: Any, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        quiet: dict[str, Any] = {"is_eager": True, "expose_value": False}
        config_help = "A TOML file of options, at the top or in a table named for the command."
        self.params += [
            click.Option(
                ["--config"], type=READABLE, envvar="DETECTOR_CONFIG", callback=_read_config, help=config_help, **quiet
            ),
            click.Option(
                ["--verbose"], is_flag=True, envvar="DETECTOR_VERBOSE", callback=_log, help="Log more.", **quiet
            ),
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # or Python would spend a third of a second collecting what is about to vanish
        _reuse_freed_memory()
        logging.getLogger(UNREAD_LOG).addHandler(unread := BufferingHandler(sys.maxsize))
        ctx.call_on_close(lambda: logging.getLogger(UNREAD_LOG).removeHandler(unread))
        try:
            result = super().invoke(ctx)
            if failures := list(dict.fromkeys(record.getMessage() for record in unread.buffer)):
                raise DetectorError(f"{listing(failures, 3)}. The rest of the input was read")
            return result
        except BrokenPipeError:
            raise
        except (DetectorError, OSError) as error:
            logging.getLogger("detector").debug("the failure in full", exc_info=True)
            raise click.ClickException(str(error)) from None


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Click keeps only the last value of an option that takes one. Parse as if each took many, to see the others."""
    single = [copy(each) for each in command.params if isinstance(each, click.Option) and not each.multiple]
    for parameter in single:
        parameter.multiple = True
    names = {parameter.name for parameter in single}
    lenient = click.Command(
        command.name, params=[*single, *(each for each in command.params if each.name not in names)]
    )
    given = lenient.make_parser(context).parse_args(list(arguments))[0]
    for parameter in single:
        if isinstance(values := given.get(parameter.name or ""), list) and len(set(values)) > 1:
            spellings = " and ".join(parameter.opts + parameter.secondary_opts)
            why = "contradict each other" if parameter.secondary_opts else "takes one value, but was given several"
            raise click.UsageError(f"{spellings} {why}", context)


def warn_of_unused(names: Iterable[str], why: str) -> None:
    """For the options with these parameter names that were typed. A file or a variable may be meant for another use."""
    context, wanted = click.get_current_context(), set(names)
    for parameter in context.command.params:
        if parameter.name in wanted and context.get_parameter_source(parameter.name) is ParameterSource.COMMANDLINE:
            logging.getLogger("detector").warning("%s has no effect here: %s", parameter.opts[0], why)


def _reuse_freed_memory() -> None:
    """By default glibc returns a batch's buffers to the system, and the next batch pays for every page again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def _keys(command: click.Command) -> dict[str, tuple[str, bool]]:
    """For each spelling of an option in a file: its parameter, and whether that spelling negates it."""
    return {
        spelling.removeprefix("--"): (parameter.name or "", spelling in parameter.secondary_opts)
        for parameter in command.params
        for spelling in parameter.opts + parameter.secondary_opts
    }


def _read_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise click.BadParameter(f"{path} is not valid TOML: {error}") from None
    commands: dict[str, click.Command] = getattr(context.find_root().command, "commands", {})
    ours, known = _keys(context.command), {key for command in commands.values() for key in _keys(command)}
    shared = {key: value for key, value in config.items() if not (key in commands and isinstance(value, dict))}
    table = config.get(context.command.name or "")
    repeatable = {each.name for each in context.command.params if each.multiple or each.nargs != 1}
    context.default_map = {}
    for section, allowed in ((shared, known), (table if isinstance(table, dict) else {}, set(ours))):
        for key, value in section.items():
            if (spelling := key.replace("_", "-")) not in allowed:
                raise click.BadParameter(f"{path} sets {key}, which is not an option")
            if spelling in ours:
                name, negates = ours[spelling]
                if isinstance(value, list | dict) and name not in repeatable:
                    raise click.BadParameter(f"{path} gives {key} several values, but it takes one")
                listed = [f"{left}={right}" for left, right in value.items()] if isinstance(value, dict) else value
                listed = [listed] if name in repeatable and not isinstance(listed, list) else listed
                context.default_map[name] = not value if negates else listed


class _StandardError(logging.StreamHandler):  # type: ignore[type-arg]
    """Looks the stream up for each record, since a progress display swaps it to keep its line clear."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def _log(_context: click.Context, _parameter: click.Parameter, verbose: bool) -> None:
    form = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(format=form, datefmt="%Y-%m-%d %H:%M:%S", handlers=[_StandardError()], force=True)
    for package in ("detector", "producers"):
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
    for client in ("kafka", "librdkafka"):  # they log every retry; we say once what matters
        logging.getLogger(client).setLevel(logging.WARNING if verbose else logging.CRITICAL + 1)


def stop_on_signals(stop: threading.Event) -> None:
    """The first SIGTERM or Ctrl-C asks for a clean stop, and a second ends the process."""

    def ask_to_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # the interrupted code may hold the event's lock

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, ask_to_stop)


def print_json(result: object) -> None:
    click.echo(json.dumps(result))
