"""Where incidents go, and what silences them. Imports nothing heavy, for the command line's sake."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from producers.errors import InputError


@dataclass(frozen=True)
class AlertSettings:
    """The receivers' addresses often hold secrets, so they are left out of its `repr`."""

    allowlist: Path | None = None
    syslog: tuple[str, ...] = field(default=(), repr=False)
    """Each is udp://, tcp:// or tls://HOST[:PORT]."""
    webhook: tuple[str, ...] = field(default=(), repr=False)
    receiver: tuple[Mapping[str, Any], ...] = field(default=(), repr=False)
    """Each has the fields of a `ReceiverSettings`."""
    console_url: str | None = None
    """Where people reach the console, for the links in chat messages."""
    alert_ca: Path | None = None
    """Certificates to trust in place of the system's."""
    alert_timeout: float = 5


def reveal(value: str) -> str:
    """The secret that `env:NAME` or `file:PATH` stands for. Any other text stands for itself. Raises `InputError`."""
    store, _, name = value.partition(":")
    if store == "env":
        if not (secret := os.environ.get(name, "").strip()):
            raise InputError(f"the variable {name} is not set")
        return secret
    if store == "file":
        try:
            return Path(name).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise InputError(f"cannot read a secret from {name}: {error.strerror}") from None
    return value
