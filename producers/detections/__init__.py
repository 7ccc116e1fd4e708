"""The behaviours that raise findings, a module for each. `detection.py` says what one must do."""

from producers.detections.beacon import Beacon
from producers.detections.detection import Detection
from producers.detections.dns import DnsTunnel, GeneratedNames
from producers.detections.flood import DistributedFlood, Flood
from producers.detections.guessing import BruteForce, Spraying
from producers.detections.lateral import LateralMovement
from producers.detections.long_connection import LongConnection
from producers.detections.scan import Scan, ScatteredProbes
from producers.detections.sensor_alert import SensorAlert
from producers.detections.unreachable import Unreachable
from producers.detections.upload import Upload

DETECTIONS: tuple[type[Detection], ...] = (
    Flood, DistributedFlood, Unreachable, Scan, ScatteredProbes, BruteForce, Spraying, LateralMovement,
    Upload, Beacon, LongConnection, DnsTunnel, GeneratedNames, SensorAlert,
)  # fmt: skip
"""A session belongs to the first that has an open finding for it. `ListedContact` needs the lists, and comes last."""
