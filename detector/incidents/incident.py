"""An incident: the latest snapshot of a finding, with what people have said and been told about it."""

from typing import Literal

from msgspec import Struct

from producers.core.notices import SEVERITIES, Finding, Tally

FORMING, OPEN, CLOSED, DISMISSED, SILENCED = "forming", "open", "closed", "dismissed", "silenced"
STATUSES = (OPEN, CLOSED, DISMISSED, SILENCED)
"""Those that people see. The classifier's incidents are `FORMING` until they have enough sessions."""

Answer = Literal["attack", "false-alarm", "expected"]


class Incident(Struct, kw_only=True):
    id: str
    """The finding's id. When a dismissed finding outgrows its answer, its next incident has `part` appended."""
    finding: Finding
    part: int = 1
    status: str = FORMING
    ended: bool = False
    """Whether the activity has paused for the finding's `quiet_seconds`, or the input has ended."""
    heard_at: float = 0
    """When the finding last changed, by the hub's clock."""

    answer: Answer | None = None
    answered_finding: Finding | None = None
    """The snapshot that the answer was about."""
    labelled: list[str] = []
    """The ids of the samples that the answer labelled."""
    entry_id: str | None = None
    """The allowlist entry that covers it."""
    look_alike_of: str | None = None
    """The id of the dismissed incident that it repeats."""
    earlier: str | None = None
    """The id of the dismissed incident whose subject it shares, but which it goes clearly beyond."""

    revision: int = 0
    """How many events have announced it."""
    announced_at: float = 0
    announced_sessions: int = 0
    announced_rank: int = 0
    """The highest severity that an event has given it."""

    @property
    def dismissed(self) -> bool:
        return self.answer in ("false-alarm", "expected")

    @property
    def due_status(self) -> str:
        """A person's answer outranks the allowlist and earlier dismissals."""
        if self.dismissed:
            return DISMISSED
        if (self.entry_id is not None or self.look_alike_of) and not self.answer:
            return SILENCED
        return CLOSED if self.ended else OPEN

    @property
    def rank(self) -> int:
        """An index into `SEVERITIES`."""
        return SEVERITIES.index(self.finding.severity)

    @property
    def title(self) -> str:
        return self.finding.title


def only_value(tally: Tally) -> str | None:
    return tally.busiest if tally.distinct == 1 else None


def subject_of(finding: Finding) -> tuple[str, str, str]:
    """Equal for findings that are the same kind of activity by the same party."""
    return finding.sensor, finding.behaviour, finding.subject
