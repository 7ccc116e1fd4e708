"""Turning packets into flows with nfstream, in a process of its own: `python -m producers.meter`.

There a crafted packet can crash only the meter, and packets are still taken while the reader is busy.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interface:
    """A network interface to listen on."""

    name: str
    filter: str | None = None
    """In the language of tcpdump."""
