"""Every message between the workers and the hub. Each is one line of JSON with a `type` and a `format`.

To add a message, declare a subclass of `Message` and add it to `ToHub`. A new field needs a default, so that what is
already in a topic still reads. Raise `FORMAT` only when an older reader would misunderstand a message.

>>> line = encode(BaselineSample(sessions=[(7, 1.5, "{}")]))
>>> decode(line)
BaselineSample(format=2, sessions=[(7, 1.5, '{}')])
"""

from collections.abc import Sized
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from producers.core.durable import check_format
from producers.core.notices import Finding, Notice
from producers.errors import InputError

FORMAT = 2
LOTTERY_SIZE = 2**52
BLOCK_LINES = 8192
LAST_SECOND = 10**12

Count = Annotated[int, Meta(ge=0, lt=2**53)]
Amount = Annotated[float, Meta(ge=0)]
EpochSeconds = Annotated[float, Meta(ge=0, lt=LAST_SECOND)]


class Message(Struct, frozen=True, kw_only=True, tag_field="type"):
    format: int = FORMAT


class FeatureMoments(Struct, frozen=True):
    """The count, mean and summed squared deviation of each feature."""

    count: Count
    mean: list[Annotated[float, Meta(gt=-1e30, lt=1e30)]]
    squares: list[Annotated[float, Meta(ge=0, lt=1e60)]]

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.squares):
            raise ValueError("its means and deviations differ in number")


class WorkerReport(Message, frozen=True, kw_only=True, tag="report"):
    """A worker's totals since it began to serve one base model, so hearing a report twice changes nothing."""

    worker: str
    base: str
    model: str | None = None
    sessions: Count
    verdicts: dict[str, Count] = {}
    rejected: Count = 0
    moments: FeatureMoments
    drift: dict[str, Amount] = {}
    """For each field, how many deviations its recent mean lies from the mean in training."""
    sensor_times: dict[str, EpochSeconds] = {}
    """How far it has got with each sensor that it heard since its last report, in the flows' own time."""
    margins: list[Count] = []
    """How near one half the scores were. Unlike the totals, these counts are since the last report."""
    lag: Count | None = None
    latency: Amount | None = None


class BaselineSample(Message, frozen=True, kw_only=True, tag="baseline"):
    """Sessions for building the site's own model, each as its lottery number, its time and its JSON."""

    sessions: list[tuple[Annotated[int, Meta(ge=0, lt=LOTTERY_SIZE)], EpochSeconds, str]]


class SiteNotice(Message, frozen=True, kw_only=True, tag="notice"):
    """A snapshot of a finding or a host, passed on from the detections beside a sensor."""

    notice: Notice

    def __post_init__(self) -> None:
        if isinstance(self.notice, Finding) and not (0 <= self.notice.score <= 1 and self.notice.sessions >= 0):
            raise ValueError("its score or its count of sessions is out of range")


class FindingSamples(Message, frozen=True, kw_only=True, tag="samples"):
    """A few of a batch's verdicts for each finding, each as the finding's id and the verdict's JSON."""

    samples: list[tuple[str, str]]

    def __post_init__(self) -> None:
        for _, verdict in self.samples:
            _SAMPLE.decode(verdict)


class SessionSummary(Message, frozen=True, kw_only=True, tag="summary"):
    """One sensor's sessions that the classifier calls malicious and that are part of no finding, as columns."""

    sensor: str = ""
    blocks: list[str]
    """Names for stretches of `BLOCK_LINES` lines of a source."""
    block_of: list[Count]
    lines: Annotated[list[Annotated[int, Meta(ge=0, lt=BLOCK_LINES)]], Meta(min_length=1)]
    times: list[Annotated[int, Meta(ge=0, lt=10**15)]]
    """In milliseconds."""
    behaviours: list[Annotated[int, Meta(ge=0, lt=9)]] = []
    """Only format 1 has them."""
    sources: str
    targets: str
    """Addresses, with a space between them."""
    ports: list[Annotated[int, Meta(ge=0, lt=65536)]]
    samples: list[str | None]
    """The verdicts of a few of them, as JSON."""

    def __post_init__(self) -> None:
        columns: tuple[Sized, ...] = self.block_of, self.times, self.behaviours or self.lines, self.ports, self.samples
        lengths = {*map(len, columns), self.sources.count(" ") + 1, self.targets.count(" ") + 1}
        if lengths != {len(self.lines)} or not max(self.block_of) < len(set(self.blocks)) == len(self.blocks):
            raise ValueError("its columns do not fit together")
        for verdict in filter(None, self.samples):
            _SAMPLE.decode(verdict)


class _Sample(Struct):
    id: str
    score: float
    session: dict[str, Any]


ToHub = WorkerReport | BaselineSample | SiteNotice | FindingSamples | SessionSummary
"""What the reports stream carries."""


class ServingModel(Message, frozen=True, kw_only=True, tag="model"):
    """From the hub to the workers: the model to score with, as the keys of its pieces in the models topic."""

    model: str
    generation: Count
    notes: dict[str, Any]
    base: list[str]
    resolver: list[str]
    decision: list[str] = []
    precedents: list[str] = []


_TO_HUB, _SAMPLE = msgspec.json.Decoder(ToHub), msgspec.json.Decoder(_Sample)


def encode(message: Message) -> bytes:
    """One line, with its line ending."""
    return msgspec.json.encode(message) + b"\n"


def is_report(line: bytes) -> bool:
    """Whether a line that `encode` wrote is a `WorkerReport`, without decoding it."""
    return line.startswith(b'{"type":"report"')


def decode(line: bytes) -> ToHub:
    """Read a line of the reports stream. Raises `InputError` if it is damaged or comes from a later version."""
    try:
        try:
            message: ToHub = _TO_HUB.decode(line)
        except msgspec.ValidationError:
            message = msgspec.convert(_with_type(msgspec.json.decode(line, type=dict[str, Any])), ToHub)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not a worker's message: {error}") from None
    check_format(message.format, FORMAT, "a worker's message")
    return message


def decode_serving_model(line: bytes) -> ServingModel:
    """Raises `InputError` if it is damaged or comes from a later version."""
    try:
        message = msgspec.json.decode(line, type=ServingModel)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"the model in the topic is damaged: {error}") from None
    check_format(message.format, FORMAT, "the model in the topic")
    return message


def _with_type(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no `type`: a key named the kind of message and held its format, and a report had neither."""
    if "type" in fields:
        check_format(fields.get("format"), FORMAT, "a worker's message")
        return fields
    kind = next((key for key in ("summary", "baseline") if key in fields), "report")
    check_format(fields.get(kind, 1), 1, "a worker's message")
    return fields | {"type": kind, "format": 1}
