"""The schemas that a model can be trained on."""

from collections.abc import Collection

from producers.core.schema import Schema
from producers.core.schemas.flow import FLOW
from producers.core.schemas.kdd import KDD
from producers.core.schemas.kyoto import KYOTO
from producers.errors import InputError

__all__ = ["FLOW", "KDD", "KYOTO", "SCHEMAS", "closest_schema", "schema_named"]

SCHEMAS = {schema.name: schema for schema in (KYOTO, KDD, FLOW)}


def schema_named(name: str) -> Schema:
    if name not in SCHEMAS:
        raise InputError(f"unknown schema {name!r}; this version knows {', '.join(SCHEMAS)}")
    return SCHEMAS[name]


def closest_schema(headings: Collection[str]) -> Schema | None:
    """The schema whose required fields the headings cover best, if they cover more than half."""

    def coverage(schema: Schema) -> float:
        return 1 - len(schema.missing_from(headings)) / int(schema.required.sum())

    best = max(SCHEMAS.values(), key=coverage)
    return best if coverage(best) > 0.5 else None
