"""The file formats that we read, each told from its content."""

from producers.errors import InputError
from producers.inputs.datasets import FLOW_FILES, KDD_FILES, KYOTO_FILES
from producers.inputs.decoding import Format
from producers.inputs.sensors.logs import Sensor, SensorLogs


def formats(only: str | None, sensor: Sensor) -> list[Format]:
    """The formats for one reading, or just the one that the user named."""
    known: list[Format] = [
        KYOTO_FILES,
        KDD_FILES,
        FLOW_FILES,
        SensorLogs("zeek", sensor),
        SensorLogs("suricata", sensor),
    ]
    chosen = [each for each in known if only in (None, each.name)]
    if not chosen:
        raise InputError(f"unknown format {only!r}; choose from {', '.join(each.name for each in known)}")
    return chosen
