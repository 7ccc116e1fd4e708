"""Models as a JSON manifest and safetensors arrays. There is no pickle, since models cross a topic."""

import hashlib
from pathlib import Path
from typing import Any, TypeVar

import orjson
import safetensors.numpy

from detector.models import bayes, neighbours, network, trees, view  # noqa: F401  (their kinds must be known before a load)
from detector.models.model import Model
from detector.parts import Part, build, describe, require
from producers.arrays import Array
from producers.core.durable import check_format, write_atomically
from producers.errors import InputError

FORMAT = 1
MAX_MODEL_BYTES = 256 << 20
MANIFEST = "manifest.json"

Kind = TypeVar("Kind", bound=Part)


class ModelError(InputError):
    """The model is damaged, crafted or too large, and was not loaded."""


def save_model(model: Model, folder: Path | str) -> None:
    """A crash leaves the folder with the whole of the old model or of the new."""
    folder, (manifest, arrays) = Path(folder), _split(model)
    folder.mkdir(parents=True, exist_ok=True)
    current = _arrays_path(folder, manifest)
    write_atomically(current, arrays)
    write_atomically(folder / MANIFEST, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
    for outdated in set(folder.glob("arrays-*.safetensors")) - {current}:
        outdated.unlink()


def load_model(folder: Path | str) -> Model:
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"there is no model in {folder}; make one with `detector train FILE --model {folder}`")
    what = f"the model in {folder}"
    manifest = _manifest(_read(folder / MANIFEST, what), what)
    return _join(manifest, _read(_arrays_path(folder, manifest), what), Model, what)


def to_bytes(part: Part) -> bytes:
    """The manifest on one line, then the arrays."""
    manifest, arrays = _split(part)
    return orjson.dumps(manifest) + b"\n" + arrays


def from_bytes(data: bytes, kind: type[Kind], what: str) -> Kind:
    check_size(len(data), what)
    manifest, _, arrays = data.partition(b"\n")
    return _join(_manifest(manifest, what), arrays, kind, what)


def check_size(size: int, what: str) -> None:
    if size > MAX_MODEL_BYTES:
        raise ModelError(f"{what} is over the limit of {MAX_MODEL_BYTES >> 20} MiB")


def _checksum(description: Any, arrays: bytes) -> str:
    return hashlib.sha256(orjson.dumps(description) + arrays).hexdigest()


def _split(part: Part) -> tuple[dict[str, Any], bytes]:
    arrays: dict[str, Array] = {}
    description = describe(part, arrays)
    packed = safetensors.numpy.save(arrays)
    check_size(len(packed), "the model")
    return {"format": FORMAT, "sha256": _checksum(description, packed), "content": description}, packed


def _arrays_path(folder: Path, manifest: dict[str, Any]) -> Path:
    return folder / f"arrays-{manifest['sha256'][:12]}.safetensors"


def _read(path: Path, what: str) -> bytes:
    if not path.is_file():
        raise ModelError(f"{what} is damaged: {path.name} is missing")
    check_size(path.stat().st_size, what)
    return path.read_bytes()


def _manifest(data: bytes, what: str) -> dict[str, Any]:
    try:
        manifest = dict(orjson.loads(data))
        check_format(manifest.get("format"), FORMAT, what)
        require(manifest["sha256"].isalnum(), "no checksum")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(f"{what} is damaged: its manifest cannot be read ({error})") from None
    return manifest


def _join(manifest: dict[str, Any], arrays: bytes, kind: type[Kind], what: str) -> Kind:
    try:
        require(_checksum(manifest["content"], arrays) == manifest["sha256"], "its checksum does not match")
        part = build(manifest["content"], safetensors.numpy.load(arrays))
        if not isinstance(part, kind):
            raise TypeError(f"it is not a {kind.kind}")
        if isinstance(part, Model):
            part.try_out()
    except Exception as error:  # whatever a crafted description trips over, the answer is the same
        raise ModelError(f"{what} is damaged: {error}") from error
    return part
