"""Every metric, declared once. docs/metrics.md is made from this list."""

import shutil
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, "detector", registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, labels, "detector", registry=REGISTRY)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(name, meaning, labels, "detector", registry=REGISTRY, buckets=_SECONDS)


SESSIONS = _counter("sessions", "Sessions scored, by final verdict.", "verdict")
REJECTED = _counter("rejected", "Records sent to the rejected output.")
LAG = _gauge("lag_messages", "Messages waiting in the partitions that this worker holds. A pack is one message.")
LATENCY = _histogram("latency_seconds", "From a batch's oldest message, or its reading from a file, to its verdicts.")
STAGE = _histogram("stage_seconds", "Time that a batch spends in each stage.", "stage")
LAST_SESSION = _gauge("last_session_timestamp_seconds", "When a session was last scored, or else when scoring began.")
GENERATION = _gauge("model_generation", "The generation of the model that serves.")
AMBIGUOUS_SHARE = _gauge("ambiguous_share", "The share of recent sessions that each stage left ambiguous.", "stage")
FEATURE_DRIFT = _gauge("feature_drift", "How far a feature's recent mean is from training, in deviations.", "feature")

LABEL_REQUESTS = _counter("label_requests", "Sessions sent for review, by why they were chosen.", "reason")
LABELS = _counter("labels", "Labels stored, by whether a person or a replayed record gave them.", "source")
RETRAINS = _counter("retrains", "Finished fits, by outcome: promoted, kept, withdrawn or failed.", "outcome")
DRIFT_ALARMS = _counter("drift_alarms", "Times that the error on labelled sessions rose.")
AUDITED_ERROR = _gauge("audited_error", "The share of the last 500 audited sessions whose verdict was wrong.")
WAITING_FOR_LABELS = _gauge("waiting_for_labels", "1 while requests are open and no new label has come to learn from.")
HUB_UP = _gauge("hub_up", "1 in a process that runs the hub.")

SKIPPED = _counter("skipped", "Records of a sensor's other logs and events, which are not sessions.")
BASELINE_SESSIONS = _gauge("baseline_sessions", "Sessions held for building the site's own model.")
PROVISIONAL = _gauge("model_provisional", "1 while the serving model's baseline spans less than a day.")

INCIDENTS = _counter("incident_events", "Announcements, by action: opened, updated, closed or dismissed.", "action")
OPEN_INCIDENTS = _gauge("open_incidents", "Incidents that are open now.")
SENSOR_OPEN_INCIDENTS = _gauge("sensor_open_incidents", "Each sensor's incidents that are open now.", "sensor")
SENSOR_TIME = _gauge("sensor_time_seconds", "How far each sensor has got, in its flows' own time.", "sensor")
SILENCED = _counter("silenced_sessions", "Sessions of incidents that the allowlist kept from raising an alert.")
ALLOWLIST_BROKEN = _gauge("allowlist_broken", "1 while the allowlist's file cannot be read and its last entries hold.")
OUTBOX_BACKLOG = _gauge("outbox_backlog", "Incident events that a receiver has yet to get.", "receiver")
OUTBOX_FAILURES = _counter("outbox_failures", "Attempts at delivery that failed and will be repeated.", "receiver")
OUTBOX_REFUSED = _gauge("outbox_refused", "Events that a receiver refused, and that are set aside.", "receiver")
OUTBOX_DROPPED = _counter("outbox_dropped", "Events that a receiver missed since the outbox overflowed.", "receiver")

OUTPUT_BYTES = _gauge("output_bytes", "The size of a followed run's output files and their compressed archive.")
DISK_FREE = _gauge("disk_free_bytes", "Free space on the disk that holds --out or --state.", "folder")
DISK_SIZE = _gauge("disk_size_bytes", "The size of the disk that holds --out or --state.", "folder")


def watch_disk(name: str, folder: Path) -> None:
    """Measure the folder's disk at every scrape from now on."""

    def measured(part: str) -> float:
        try:
            return float(getattr(shutil.disk_usage(folder), part))
        except OSError:
            return float("nan")

    DISK_FREE.labels(name).set_function(lambda: measured("free"))
    DISK_SIZE.labels(name).set_function(lambda: measured("total"))
