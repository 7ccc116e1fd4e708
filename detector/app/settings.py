"""The settings of `detector run`. Imports nothing heavy, for the command line's sake."""

from dataclasses import dataclass, field
from pathlib import Path

from detector.incidents.settings import AlertSettings
from detector.learning.policy import LearningPolicy
from detector.outputs.retention import Retention
from producers.meter import Interface
from producers.site.settings import SiteSettings

ROLES = ("all", "worker", "hub")
DEFAULT_ADDRESS = ("127.0.0.1", 8707)
STATE_IN_OUT = ".state"


@dataclass(frozen=True)
class RunSettings:
    model: Path | None = None
    state: Path | None = None
    learning: LearningPolicy = field(default_factory=LearningPolicy)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    site: SiteSettings = field(default_factory=SiteSettings)
    slim: bool = False
    stop_after: int | None = None
    listen: tuple[str, int] | None = None
    """By default a service listens at `DEFAULT_ADDRESS`, and a run over finished files does not listen."""
    token: str | None = field(default=None, repr=False)
    """What callers of the API must show. By default none on loopback, and elsewhere one that the hub makes."""


@dataclass(frozen=True)
class FileRun:
    paths: tuple[Path, ...]
    out: Path
    format: str | None = None
    follow: bool = False
    keep_verdicts: bool = True
    """False leaves the output files empty, for a caller that only observes the scores."""
    keep: Retention | None = None
    """How much archived output to keep. By default nothing is deleted, and only a followed run archives."""
    interface: Interface | None = None
    """Its live packets take the place of the files."""

    def state_folder(self, settings: RunSettings) -> Path:
        return settings.state or self.out / STATE_IN_OUT


@dataclass(frozen=True)
class KafkaRun:
    group: str = "detector"
    role: str = "all"
    pack: bool = False
