"""A streaming network traffic detector.

    import detector

    model = detector.train("flows.csv", label_column="Label", benign="BENIGN")
    model.save("model")
    print(detector.load("model").score("today.csv"))

Each name is imported when it is first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detector.api.for_river import RiverClassifier as RiverClassifier
    from detector.api.for_sklearn import DetectorClassifier as DetectorClassifier
    from detector.api.trained import Detector as Detector
    from detector.api.trained import load as load
    from detector.api.trained import train as train
    from detector.api.verdicts import Verdicts as Verdicts
    from detector.hunting.hunt import hunt as hunt
    from producers.errors import DetectorError as DetectorError
    from producers.errors import InputError as InputError

__version__ = "0.2.0"

_HOMES = {
    "train": "detector.api.trained",
    "load": "detector.api.trained",
    "hunt": "detector.hunting.hunt",
    "Detector": "detector.api.trained",
    "Verdicts": "detector.api.verdicts",
    "DetectorClassifier": "detector.api.for_sklearn",
    "RiverClassifier": "detector.api.for_river",
    "DetectorError": "producers.errors",
    "InputError": "producers.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detector' has no attribute {name!r}; it offers {', '.join(_HOMES)}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
