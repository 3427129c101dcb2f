"""What a job's rows say of a flag's confusion matrix, with and without the drift margin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert._search import locate
from shiftcert.jobs.certify.candidates import Layout
from shiftcert.jobs.certify.job import Goal, Job, Side
from shiftcert.methods.confusion import Tally, predicted_cells
from shiftcert.methods.label_model import cross_fitted
from shiftcert.rules import constraints
from shiftcert.shift.drift import tilted

ALL, FIRST = slice(None), np.array([0])


@dataclass(frozen=True)
class LabelModel:
    """Each row's chance of the positive class, in the source and in the target."""

    predicted: tuple[Floats, ...] | None
    """By the default method's label model, which needs estimated weights."""
    guessed: tuple[Floats | None, ...] | None
    """By the recalibrated score, at which a drift margin takes its tangents."""


def label_model(layout: Layout) -> LabelModel:
    """Every risk of a flag shares these fits, so any goal finds them."""
    shift, settings = layout.shift, layout.job.settings
    if not shift.guarded and shift.drift is None:
        return LabelModel(None, None)
    problem = layout.problems(Goal(constraints({"fpr": 0.5}, None)[0]), settings.delta)[0]
    guesses = layout.fits.get(("guesses", problem.model_key))
    forecasts = cross_fitted(problem, settings.outcome_model, fixed=True) if shift.guarded else ()
    predicted = tuple(each.response(ALL, FIRST)[0] for each in forecasts)
    return LabelModel(predicted or None, guesses and guesses.chances)


@dataclass(frozen=True)
class Tallies:
    """At one threshold. Without a layout, the labelled rows are the target's own, as in an audit."""

    job: Job
    threshold: float
    weights: Floats
    layout: Layout | None
    model: LabelModel | None

    @property
    def uncovered(self) -> float:
        return self.layout.shift.weights.uncovered if self.layout else 0.0

    @property
    def _sides(self) -> list[Side]:
        return [self.job.source, *filter(None, [self.job.target])]

    @cached_property
    def _flagged(self) -> list[Bools]:
        return [side.scored.scores >= self.threshold for side in self._sides]

    @cached_property
    def _cell(self) -> Ints:
        return (2 * self._flagged[0].view(np.uint8) + self.job.source.scored.truth).astype(np.intp)

    @cached_property
    def weighted(self) -> Tally:
        """The labelled rows, which stand for the covered part of the population."""
        found = Tally.of_labels(self._cell, self.weights)
        return found.scaled((1 - self.uncovered) / max(found.cells.sum(), 1e-300))

    @cached_property
    def source(self) -> Tally | None:
        """The source's own population, if that is not the one in question."""
        weights = self.layout.shift.weights if self.layout else None
        return Tally.of_labels(self._cell, weights.sampling) if weights and weights.corrects_shift else None

    @cached_property
    def served(self) -> Tally | None:
        """The target's decisions, if it is the population in question. Its rows stand as negatives."""
        if self.job.target is None or (self.layout and not self.source):
            return None
        flagged = self._flagged[1]
        cells = np.outer([len(flagged) - (count := np.count_nonzero(flagged)), count], [1, 0]) / len(flagged)
        return Tally(len(flagged), cells, cells[:, :, None] * np.eye(2))

    def predicted(self, grid: Floats) -> Floats | None:
        """The cells at every candidate, if there is a label model."""
        if self.model is None or self.model.predicted is None:
            return None
        on_source, on_target = self.model.predicted
        source, target = (locate(grid, side.scored.scores) for side in self._sides)
        residuals = self.weights * (self.job.source.scored.truth - on_source)
        return predicted_cells(len(grid), (target, on_target), (source, residuals))

    @cached_property
    def extremes(self) -> tuple[list[Tally], list[Tally]]:
        """With the fewest positives that the drift margin and the uncovered rows allow, and with the most."""
        drift = self.layout.shift.drift if self.layout else None
        down = self._covered(1 / drift.factor if drift else 1)
        up = self._covered(drift.factor) if drift else down
        return [*down, self._uncovered(0)], [*up, self._uncovered(1)]

    def _covered(self, factor: float) -> list[Tally]:
        """The covered rows, with their odds moved by the factor. See `shift.drift` for the tangent."""
        predicted, guessed = (self.model.predicted, self.model.guessed) if self.model else (None, None)
        if predicted is None and factor == 1:
            return [self.weighted]

        def moved(side: int, response: Floats) -> Floats:
            if guessed is None or (guess := guessed[side]) is None:
                return response
            chance, slope = tilted(guess, factor)
            return chance + slope * (response - guess)

        truth = self.job.source.scored.truth.astype(float)
        if predicted is None:
            positive = self.weights * moved(0, truth)
            found = Tally.of_terms(self._flagged[0], self.weights - positive, positive)
            return [found.scaled((1 - self.uncovered) / max(self.weights.mean(), 1e-300))]
        assert self.layout is not None
        residuals = self.weights * np.subtract(*moved(0, np.array([truth, predicted[0]])))
        chances, covered = moved(1, predicted[1]), np.ones(len(predicted[1]))
        covered[self.layout.shift.weights.uncovered_rows] = 0
        return [
            Tally.of_terms(self._flagged[0], -residuals, residuals),
            Tally.of_terms(self._flagged[1], covered * (1 - chances), covered * chances),
        ]

    def _uncovered(self, label: int) -> Tally:
        cells = np.zeros((2, 2))
        if self.layout and self.uncovered:
            flagged = self._flagged[1][self.layout.shift.weights.uncovered_rows].mean()
            cells[:, label] = self.uncovered * np.array([1 - flagged, flagged])
        return Tally.of_constant(cells)
