"""Tables from any container or file, checked once and handed on as arrays."""

from shiftcert.data.atomic import atomic_write
from shiftcert.data.categories import Categories, canonical
from shiftcert.data.features import Features, shared_features
from shiftcert.data.inputs import as_table
from shiftcert.data.labels import binary_labels, positive_label
from shiftcert.data.table import Table

__all__ = [
    "Categories",
    "Features",
    "Table",
    "as_table",
    "atomic_write",
    "binary_labels",
    "canonical",
    "positive_label",
    "shared_features",
]
