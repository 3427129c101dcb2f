"""Rows that come in clusters, such as the flights of one hour or the visits of one customer.

A cluster lies in one table, so a classifier that remembers its values can tell the tables apart although
both cover the same range. Whole clusters are therefore held out, and count as one draw each.
"""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.weights.design import Design

EXCLUSIVE = 0.3
"""A column marks clusters if this share of each table, beyond chance, has recurring values all its own."""


@dataclass(frozen=True)
class Clusters:
    column: str
    codes: Ints
    """For the rows of both tables. A row whose value does not recur is a cluster of its own."""


def find_clusters(design: Design) -> Clusters | None:
    shares = {
        index: _exclusive(each.recurring, design.n_source)
        for index, each in enumerate(design.columns)
        if each.recurring is not None
    }
    if not shares or shares[best := max(shares, key=shares.__getitem__)] < EXCLUSIVE:
        return None
    values = design.columns[best].recurring
    assert values is not None
    alone = values == 0
    return Clusters(design.columns[best].name, np.where(alone, int(values.max()) + alone.cumsum(), values))


def _exclusive(values: Ints, n_source: int) -> float:
    sizes, shares = np.bincount(values)[1:], []
    for own in np.split(values, [n_source]):
        whole = np.bincount(own, minlength=len(sizes) + 1)[1:] == sizes
        shares.append(sizes @ (whole - (len(own) / len(values)) ** sizes) / len(own))
    return float(min(shares))


def design_effect(terms: Floats, clusters: Ints) -> float:
    """The factor by which clustering raises the variance of the terms' mean (Kish), and at least 1."""
    centred = terms - terms.mean()
    return max(float(np.sum(np.bincount(clusters, centred) ** 2) / max(centred @ centred, 1e-300)), 1.0)
