"""Fitting on features that a program has already chosen, for the scikit-learn and river classifiers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.api.trained import Detector
from detector.training.columns import Role, role_of, survey_of, surveyed_rows
from detector.training.folds import FEWEST_OF_A_CLASS
from detector.training.members import MEMBERS
from detector.training.presets import DEFAULT
from detector.training.train import train
from producers.arrays import Flags
from producers.core.schemas.table import Table
from producers.errors import InputError
from producers.inputs.tables.frames import Columns, batch_of_columns
from producers.inputs.tables.header import distinct_names


def fit(columns: Columns, attacks: Flags, members: Sequence[str] | None, seed: int) -> Detector:
    """Learn from every numeric column, and from text that is a category. Each class needs one row or more."""
    if unknown := {*(members or ())} - {*MEMBERS}:
        raise InputError(f"unknown member {min(unknown)!r}; choose from {', '.join(MEMBERS)}")
    not_numbers = {name: values for name, values in columns.items() if values.dtype.kind not in "iuf"}
    texts = survey_of(not_numbers, surveyed_rows(~attacks, attacks))
    roles = {name: role_of(name, texts[name]) if name in texts else Role.NUMBER for name in columns}
    numbers, categories = (
        tuple(name for name in roles if roles[name] is role) for role in (Role.NUMBER, Role.CATEGORY)
    )
    if not (features := numbers + categories):
        raise InputError("no column holds numbers or categories")
    names = distinct_names([*features, "label"])
    table = Table(names, numbers, categories, features, names[-1], ("false",), ("true",))
    classes = np.flatnonzero(~attacks), np.flatnonzero(attacks)
    rows = np.concatenate([np.resize(each, max(len(each), FEWEST_OF_A_CLASS)) for each in classes])
    chosen = {name: columns[name][rows] for name in features} | {table.label_column: attacks[rows]}
    recipe = replace(DEFAULT, members={name: MEMBERS[name] for name in members}) if members else DEFAULT
    return Detector(train(batch_of_columns(table.schema, chosen), recipe, seed))
