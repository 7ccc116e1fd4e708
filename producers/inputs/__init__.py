"""The file formats that we read, each told from its content."""

from dataclasses import dataclass

from producers.errors import InputError
from producers.inputs.captures import Captures
from producers.inputs.columnar import ColumnarFormat
from producers.inputs.datasets import FLOW_FILES, KDD_FILES, KYOTO_FILES
from producers.inputs.decoding import Format
from producers.inputs.netflow.collector import Collector
from producers.inputs.netflow.files import NetFlowFiles
from producers.inputs.sensors.logs import SensorLogs
from producers.inputs.sensors.sensor import Sensor
from producers.inputs.tables.files import Tables


@dataclass(frozen=True)
class Formats:
    text: list[Format]
    columnar: list[ColumnarFormat]

    def claiming(self, start: bytes) -> ColumnarFormat | None:
        return next((each for each in self.columnar if each.claims(start)), None)

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys([each.name for each in self.text] + [each.name for each in self.columnar]))


def formats(only: str | Format | None, sensor: Sensor, collector: Collector) -> Formats:
    """The formats for one reading, or just the one that the user named."""
    if not isinstance(only, str | None):
        return Formats([only], [])
    text: list[Format] = [
        KYOTO_FILES,
        KDD_FILES,
        FLOW_FILES,
        NetFlowFiles(collector),
        SensorLogs("zeek", sensor),
        SensorLogs("suricata", sensor),
    ]
    columnar: list[ColumnarFormat] = [Captures(sensor)]
    if only is None:
        return Formats(text, columnar)
    text.append(Tables())  # nearly any file passes for a table, so that is tried only when asked for
    chosen = Formats([each for each in text if each.name == only], [each for each in columnar if each.name == only])
    if not (chosen.text or chosen.columnar):
        raise InputError(f"unknown format {only!r}; choose from {Formats(text, columnar)}")
    return chosen
