"""What a user says of a site. Imports nothing heavy, for the command line's sake."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SiteSettings:
    sensor: str | None = None
    """By default the name that it had before a restart, or else this machine's."""
    internal: tuple[str, ...] = ()
    """The site's own networks. By default the sensor's word for it, or else the private ranges."""
    intel: tuple[Path, ...] = ()
    """Lists of addresses, networks and domains that no host should be in contact with."""
    model: Path | None = None
    """A model's folder. If it holds a site's history, a site with none of its own starts from that."""
    detect: bool = True
    """False computes only the window features, as training needs."""
    hunting: bool = False
    """True computes no window features, keeps the faint leads too, and is in no hurry to tell its findings."""
