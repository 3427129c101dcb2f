"""A source that was sampled by class or stratum."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.weights.base import Weights

AnyWeights = TypeVar("AnyWeights", bound=Weights)


def read_sample_weights(source: Table, name: str | None) -> Floats | None:
    """The column's values with the mean 1, since their scale says nothing."""
    if name is None:
        return None
    values = source.numbers(column := source.require(name, "sample_weight"))
    if values.min() <= 0:
        rule = "but a labelled row stands at least for itself, so its sample weight must be above zero"
        source.reader(column).refuse(int(np.argmax(values <= 0)), rule)
    values = values / values.max()
    return values / values.mean()


def with_sampling(weights: AnyWeights, sampling: Floats | None) -> AnyWeights:
    """Each source row's weight, times the number of rows that it stands for.

    The sample weights' true mean is unknown, and the exact two-sample test would need it. So known weights
    keep to the source, where the centred loss is free of their scale.
    """
    if sampling is None:
        return weights
    target = None if weights.exact else weights.target
    return replace(weights, source=weights.source * sampling, target=target, sampling=sampling)
