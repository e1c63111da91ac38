"""Distances, speeds and lost points of a pose, which stay the same if two animals swap names."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unburst.datasets.tables.channels import Point, points_among
from unburst.reference.types import Floats

from ..boosting import CUTOFF


def pose_features(values: Floats, columns: Sequence[str]) -> Floats:
    """(T, features) from a table's values (T, columns), with NaN where a point is lost."""
    table = pd.DataFrame(values, columns=list(columns))
    held = table.ffill().bfill().fillna(0)  # a lost point stays where it was
    places, own = [], []
    for points in _animals(points_among(columns, columns)):
        xs, ys = ([point.column(axis) for point in points] for axis in "xy")
        at = held[xs].to_numpy() + 1j * held[ys].to_numpy()
        first, second = np.triu_indices(len(points), 1)
        lengths = np.abs(np.hstack([at[:, first] - at[:, second], np.gradient(at, axis=0)]))
        likelihoods = table[[name for point in points if (name := point.likelihood(columns))]]
        lost, doubted = table[xs].isna().sum(axis=1), (likelihoods < CUTOFF).sum(axis=1)
        own.append(np.column_stack([np.log1p(lengths), lost, doubted]))
        places.append(at)
    first, second = np.triu_indices(places[0].shape[1])
    between = [
        np.log1p(np.abs(one[:, first] - other[:, second]))
        for one, other in itertools.permutations(places, 2)
    ]
    # Sorting each feature over the animals, or their pairs, forgets which is which.
    return np.hstack([*np.sort(own, axis=0), *np.sort(between, axis=0)])


def _animals(points: list[Point]) -> list[list[Point]]:
    """Names such as rat1_nose and rat2_nose show several animals with the same parts."""
    animals = defaultdict[str, list[Point]](list)
    for point in points:
        animals[point.name.partition("_")[0]].append(point)
    parts = {tuple(point.name.partition("_")[2] for point in its) for its in animals.values()}
    return list(animals.values()) if len(parts) == 1 and len(animals) < len(points) else [points]
