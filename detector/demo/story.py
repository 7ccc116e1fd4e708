"""The demo's story. Every figure in it is read from the running detector."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from detector.demo.sensor import INFECTED, INFECTED_AT_HOUR, SERVER, OfficeSensor
from detector.demo.terminal import heading, say
from detector.demo.watch import Verdicts, VerdictWatch
from detector.hub.hub import Hub
from detector.incidents.answers import give_answer
from detector.incidents.incident import Incident
from detector.incidents.store import Filter
from detector.incidents.tracker import Incidents
from detector.models.model import VERDICTS
from producers.errors import DetectorError

_INCIDENT_SECONDS = 120
_POLL_SECONDS = 0.05


@dataclass
class Story:
    sensor: OfficeSensor
    watch: VerdictWatch
    hub: Hub
    incidents: Incidents
    url: str
    pause: Callable[[float], None]
    """Waits for some seconds, and raises if the demo is told to stop."""
    seconds: float
    """How long the day's traffic takes to play, without the waits for an answer and for the retrain."""
    answer_seconds: float
    """How long a person has to answer first."""

    def tell(self) -> None:
        began = time.monotonic()
        self._morning()
        incident = self._beacon()
        before, spent = self.watch.take(), time.monotonic() - began
        self._answer(incident)
        self._lesson(incident, before)
        self.sensor.play(24, self.seconds - spent - self._scene_seconds, self.pause)
        self._catch_up()

    @property
    def _scene_seconds(self) -> float:
        return min(2, self.seconds / 4)

    def _morning(self) -> None:
        heading("2. The next morning")
        say(f"The detector follows the office's log. The console is at {self.url}")
        self._play(INFECTED_AT_HOUR)
        raised = self.incidents.store.page(Filter()).total
        say(f"By {INFECTED_AT_HOUR}:00 it has scored {_counts(self.watch.take().others, 'sessions')}.")
        say(f"Incidents so far: {raised or 'none'}.")

    def _beacon(self) -> Incident:
        heading("3. A beacon")
        say(
            f"At {INFECTED_AT_HOUR}:00 an implant on {INFECTED} starts to check in with {SERVER}, about once a minute. "
            "Each check-in looks like any web request, but the rhythm gives it away. By noon there is an incident:"
        )
        self._play(INFECTED_AT_HOUR + 2)
        wanted, store = Filter(behaviour="beacon", address=SERVER), self.incidents.store
        if not self._wait_until(lambda: store.page(wanted).total, _INCIDENT_SECONDS):
            raise DetectorError("the detector raised no incident for the beacon")
        incident = store.page(wanted).incidents[0]
        say(f"\n{incident.finding.severity.upper()}  {incident.title}", indent=6, bold=True, fg="red")
        say(incident.finding.reason, indent=6)
        say(f"{self.url}/incidents?id={incident.id}", indent=6)
        return incident

    def _answer(self, incident: Incident) -> None:
        heading("4. An answer")
        say(
            f"Is it an attack, a false alarm, or expected here? Answer in the console within {self.answer_seconds:g} s."
        )
        self._wait_until(lambda: self.incidents.store.get(incident.id).answer, self.answer_seconds)
        with self.hub.learner() as learner:
            given = self.incidents.store.get(incident.id).answer
            outcome = give_answer(self.incidents, learner, incident.id, given or "attack", time.time())
        who = f'You answered "{given.replace("-", " ")}"' if given else 'Nobody did, so the demo answered "attack"'
        say(f"{who}, which labelled {outcome.labelled or 'none'} of its check-ins.")

    def _lesson(self, incident: Incident, before: Verdicts) -> None:
        heading("5. What the detector learned")
        self._wait_until(self._has_learned)
        generation = self.hub.serving.generation
        say(
            f"It retrained while it ran, and generation {generation} serves."
            if generation
            else "Its model is as it was."
        )
        self._play(INFECTED_AT_HOUR + 4)
        after = self.watch.take()
        say(f"\nThe two hours before the answer   {_counts(before.check_ins, 'check-ins')}", indent=6)
        say(f"The two hours after it            {_counts(after.check_ins, 'check-ins')}", indent=6, bold=True)
        changed = f"{after.others_changed:,}" if after.others_changed else "none"
        say("\nA check-in is benign until the rhythm shows, and then ambiguous until a person has judged it.")
        say(f"Of the other {after.others.total():,} sessions since, learning changed the verdict of {changed}.")
        say(f"The incident is {self.incidents.store.get(incident.id).status}.")

    def _has_learned(self) -> bool:
        with self.hub.learner() as learner:
            return not (learner.new_labels or learner.fitting)

    def _play(self, until_hour: float) -> None:
        self.sensor.play(until_hour, self._scene_seconds, self.pause)
        self._catch_up()

    def _catch_up(self) -> None:
        self._wait_until(lambda: self.watch.sessions >= self.sensor.written)

    def _wait_until(self, condition: Callable[[], object], seconds: float = math.inf) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.pause(_POLL_SECONDS)
        return True


def _counts(verdicts: Counter[str], noun: str) -> str:
    """Word a count by verdict.

    >>> _counts(Counter(ambiguous=3, benign=1200), "sessions")
    '1,203 sessions: 1,200 benign, 3 ambiguous'
    """
    return f"{verdicts.total():,} {noun}: " + ", ".join(f"{verdicts[v]:,} {v}" for v in VERDICTS if verdicts[v])
