"""The pieces of a model: frozen data made of arrays and JSON values, which check themselves when built."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from producers.arrays import Array

_SCALARS: dict[Any, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (float, int), str: (str,)}


class Part:
    """Subclass it with a frozen dataclass. Its `kind` is how a saved model names it, and so never changes.

    A part may come from a topic, so `__post_init__` raises `ValueError` for anything that would send a kernel
    out of bounds or a score out of range.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        Part.kinds[kind] = cls


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def require_array(array: Array, dtype: type, *shape: int | None) -> None:
    """A finite, contiguous array of this type and shape; None stands for any length."""
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.c_contiguous, "an array's type is wrong"
    )
    fits = array.ndim == len(shape) and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
    require(fits, f"an array's shape is {array.shape}, not {shape}")
    require(np.isfinite(array).all(), "an array holds a value that is not finite")


def describe(value: Any, arrays: dict[str, Array]) -> Any:
    """The value as JSON, with its arrays moved into `arrays` and named in their place.

    An optional field that is None is left out, so that adding one to a part changes no stored model's id.
    """
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, Part):
        held = ((field, getattr(value, field.name)) for field in fields(value))  # type: ignore[arg-type]
        used = {field.name: each for field, each in held if not (each is None and field.default is None)}
        return {"part": value.kind, **{name: describe(each, arrays) for name, each in used.items()}}
    if isinstance(value, tuple):
        return [describe(item, arrays) for item in value]
    return {"json": value} if isinstance(value, dict) else value


def build(description: Any, arrays: dict[str, Array]) -> Any:
    """The reverse of `describe`."""
    if isinstance(description, list):
        return tuple(build(item, arrays) for item in description)
    if not isinstance(description, dict):
        return description
    if "part" in description:
        built = {name: build(value, arrays) for name, value in description.items() if name != "part"}
        kind: Any = Part.kinds[description["part"]]
        for field in fields(kind):
            if field.name in built and (allowed := _SCALARS.get(field.type)):
                require(type(built[field.name]) in allowed, f"{field.name} is of the wrong type")
        return kind(**built)
    return arrays[description["array"]] if "array" in description else description["json"]
