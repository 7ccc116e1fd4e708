"""Every message between the workers and the hub. Each is one line of JSON with a `type` and a `format`.

To add a message, declare a subclass of `Message` and add it to `ToHub`. A new field needs a default, so that what is
already in a topic still reads. Raise `FORMAT` only when an older reader would misunderstand a message.

>>> line = encode(BaselineSample(sessions=[(7, 1.5, "{}")]))
>>> decode(line)
BaselineSample(format=2, sessions=[(7, 1.5, '{}')])
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from producers.core.durable import check_format
from producers.errors import InputError

FORMAT = 2
LOTTERY_SIZE = 2**52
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
    flow_time: float | None = None
    """How far the worker has got, in the flows' own time."""
    lag: Count | None = None
    latency: Amount | None = None


class BaselineSample(Message, frozen=True, kw_only=True, tag="baseline"):
    """Sessions for building the site's own model, each as its lottery number, its time and its JSON."""

    sessions: list[tuple[Annotated[int, Meta(ge=0, lt=LOTTERY_SIZE)], EpochSeconds, str]]


class SessionSummary(Message, frozen=True, kw_only=True, tag="summary"):
    """A batch's malicious sessions, as columns."""

    blocks: list[str]
    block_of: list[int]
    lines: list[int]
    times: list[int]
    """In milliseconds."""
    behaviours: list[int]
    sources: str
    targets: str
    """Addresses, with a space between them."""
    ports: list[int]
    samples: list[str | None]


ToHub = WorkerReport | BaselineSample | SessionSummary
"""What the reports stream carries."""


class ServingModel(Message, frozen=True, kw_only=True, tag="model"):
    """From the hub to the workers: the model to score with, as the keys of its pieces in the models topic."""

    model: str
    generation: Count
    notes: dict[str, Any]
    base: list[str]
    resolver: list[str]


_TO_HUB = msgspec.json.Decoder(ToHub)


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
