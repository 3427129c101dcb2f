"""Certificates for fitted scikit-learn models."""

from shiftcert.estimators.classifier import CertifiedClassifier, to_sklearn
from shiftcert.estimators.intervals import CertifiedIntervalRegressor
from shiftcert.estimators.sets import CertifiedSetPredictor

__all__ = ["CertifiedClassifier", "CertifiedIntervalRegressor", "CertifiedSetPredictor", "to_sklearn"]
