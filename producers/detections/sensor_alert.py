"""The sensor's own alerts about an inside host. They also add to any other finding about the same two hosts."""

import numpy as np

from producers.core.connections import ALERT
from producers.detections.detection import LOW, MEDIUM, Detection, Facts, Signs
from producers.detections.words import counted, span
from producers.history.names import Lookups
from producers.history.table import HOUR

_WORST, _INFORMATIVE = 1, 3


class SensorAlert(Detection):
    behaviour, opens_at, quiet_seconds = "sensor alert", LOW, 6 * HOUR

    def hear(self, lookups: Lookups) -> Signs | None:
        severities = lookups.events["code"]
        rows = np.flatnonzero((lookups.events["kind"] == ALERT) & lookups.from_inside & (severities < _INFORMATIVE))
        return Signs(rows, lookups.source[rows], np.where(severities[rows] == _WORST, MEDIUM, LOW))

    def explain(self, facts: Facts) -> list[str]:
        return [f"the sensor raised {counted(facts['sessions'], 'alert')} on its traffic in {span(facts['seconds'])}"]
