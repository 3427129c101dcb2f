"""The draws of a backtest: all that a worker needs, and nothing of the true risks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftcert._arrays import Ints
from shiftcert._random import stream
from shiftcert.certificate import Certificate
from shiftcert.data import Table, canonical
from shiftcert.data.columns import Stored
from shiftcert.errors import InputError
from shiftcert.jobs.audit.run import run as run_audit
from shiftcert.jobs.backtest.shifts import Partition, Tilt
from shiftcert.jobs.certify.job import Job
from shiftcert.jobs.certify.run import run
from shiftcert.rules import Constraint, Labels, Loss
from shiftcert.rules.custom import TableLosses, loss_columns
from shiftcert.rules.groups import read_groups
from shiftcert.settings import Settings

AUDIT = "audit"
PLACE = "shiftcert place"


@dataclass(frozen=True)
class Outcome:
    """One certificate, cut down to what the backtest reports."""

    method: str
    size: int
    draw: int
    refusal: str | None = None
    threshold: Any = None
    claims: tuple[tuple[str | None, Any], ...] = ()
    """Each group that the certificate speaks of, or None, with its point on the rule's grid."""
    secondary: float | None = None


@dataclass(frozen=True)
class Trials:
    """A draw's rows depend on the seed, its number and its size alone. Every method meets the same rows."""

    table: Table
    hidden: frozenset[str]
    """The columns that target rows lose."""
    shift: Tilt | Partition
    settings: Sequence[Settings]
    """One for each method."""
    sizes: Sequence[int]
    n_target: int
    secondary: str
    budget: int | None

    @classmethod
    def of(
        cls,
        job: Job,
        table: Table,
        shift: Tilt | Partition,
        settings: Sequence[Settings],
        sizes: Sequence[int],
        n_target: int,
        budget: int | None,
    ) -> "Trials":
        """`job` is about the whole table."""
        hidden = set(job.rule.label_columns(table, job.settings.label))
        hidden.update([table.require(name)] if (name := settings[0].sample_weight) else [])
        if (grid := job.rule.fixed_grid(None)) is not None:
            wanted = {goal.constraint.custom: goal.constraint for goal in job.goals if goal.constraint.custom}
            hidden.update(*(loss_columns(table, own.values) for own in wanted if isinstance(own.values, str)))
            ready = {loss: _tabulated(job, loss, constraint) for loss, constraint in wanted.items()}
            settings = [
                _with_losses(replace(s, thresholds=job.rule.candidates_at(grid)), ready.__getitem__)
                for s in settings
            ]
        learners = any(not isinstance(s.weight_model, str) or s.outcome_model is not None for s in settings)
        # Loaded columns hold no tie to a file, so they can travel. Only a user's pipeline reads the frame.
        loaded = {name: Stored(stored.load()) for name, stored in table.stored.items()}
        table = replace(table, stored=loaded, path=None, frame=table.frame if learners else None)
        secondary = job.rule.secondary([goal.constraint for goal in job.goals])
        return cls(table, frozenset(hidden), shift, settings, sizes, n_target, secondary, budget)

    def __call__(self, draws: Sequence[int]) -> list[Outcome]:
        import joblib

        with joblib.parallel_config(backend="sequential"):
            return [outcome for draw in draws for outcome in self._draw(draw)]

    def _draw(self, draw: int) -> list[Outcome]:
        seed, outcomes = self.settings[0].seed, []
        rng = stream(seed, f"target of draw {draw}")
        drawn = self.shift.target(self.n_target, rng)
        target = replace(self.table.take(drawn), role="target")
        own_seed = int(rng.integers(2**32))
        for size in self.sizes:
            rows = self.shift.source(size, stream(seed, f"source of draw {draw} at size {size}"))
            for settings in self.settings:
                outcome = Outcome(settings.method, size, draw)
                try:
                    seeded = replace(settings, seed=own_seed)
                    if settings.method == AUDIT:
                        certificate = self._audit(rows, drawn, seeded)
                    else:
                        certificate = self._certify(rows, target, seeded)
                except InputError:
                    # Bad options show at once. Later errors come from unlucky rows, such as no positive.
                    if draw == 0 and size == max(self.sizes):
                        raise
                    outcomes.append(replace(outcome, refusal="bad-input"))
                else:
                    outcomes.append(self._outcome(outcome, certificate, target, settings))
        return outcomes

    def _certify(self, rows: Ints, target: Table, settings: Settings) -> Certificate:
        source = replace(self.table.take(rows), role="source")
        settings = _with_losses(settings, lambda loss: _on_rows(loss, rows))
        return run(source, self._unlabelled(target), settings, lambda stage: None)

    def _unlabelled(self, target: Table) -> Table:
        return replace(
            target, stored={name: each for name, each in target.stored.items() if name not in self.hidden}
        )

    def _audit(self, source_rows: Ints, target_rows: Ints, settings: Settings) -> Certificate:
        """Only the rows that the audit asks for show their labels.

        The user's own loss is tabulated already, so there a row's label is its place in that table.
        """
        table = replace(self.table, frame=None)
        if any(isinstance(risk, Loss) for risk in {**(settings.at_most or {}), **(settings.at_least or {})}):
            table = table.with_columns({PLACE: np.arange(len(table))})
            candidates = list(settings.thresholds)
            settings = _with_losses(replace(settings, label=PLACE), lambda loss: _looked_up(loss, candidates))
        source, target = (
            replace(table.take(rows), role=role, row_numbers=range(1, len(rows) + 1), total_rows=len(rows))
            for role, rows in (("source", source_rows), ("target", target_rows))
        )
        shown = self._unlabelled(target) if settings.label != PLACE else target
        audit = run_audit(source, shown, settings, self.budget)
        return audit.certify(target.take(audit.rows))

    def _outcome(
        self, outcome: Outcome, certificate: Certificate, target: Table, settings: Settings
    ) -> Outcome:
        if certificate.refusal:
            return replace(outcome, refusal=certificate.refusal.kind)
        chosen, grid = dict(certificate.chosen), certificate.rule.fixed_grid(None)
        points = certificate.candidates if grid is None else grid.tolist()
        places = {
            risk.group: chosen[risk.group if settings.per_group else None] for risk in certificate.risks
        }
        claims = tuple(
            (None if group is None else canonical(group), points[at]) for group, at in places.items()
        )
        secondary = _measure(self.secondary, certificate, target, settings)
        return replace(outcome, threshold=certificate.threshold, claims=claims, secondary=secondary)


def _tabulated(job: Job, loss: Loss, constraint: Constraint) -> Loss:
    """The user's own loss as rows × candidates arrays, whatever form it came in."""
    found = job.source.scored.losses(constraint, np.empty(0))
    assert isinstance(found, TableLosses)
    return replace(loss, values=found.values.T, event=None if found.event is None else found.event.T)


def _on_rows(loss: Loss, rows: Ints) -> Loss:
    event = None if loss.event is None else np.asarray(loss.event)[rows]
    return replace(loss, values=np.asarray(loss.values)[rows], event=event)


def _looked_up(loss: Loss, candidates: list[Any]) -> Loss:
    def reader(values: Any) -> Callable[[Any, Any], Any]:
        return lambda rows, candidate: values[rows[PLACE], candidates.index(candidate)]

    return replace(loss, values=reader(loss.values), event=None if loss.event is None else reader(loss.event))


def _with_losses(settings: Settings, change: Callable[[Loss], Loss]) -> Settings:
    at_most, at_least = (
        {change(risk) if isinstance(risk, Loss) else risk: level for risk, level in (levels or {}).items()}
        for levels in (settings.at_most, settings.at_least)
    )
    return replace(settings, at_most=at_most, at_least=at_least)


def _measure(name: str, certificate: Certificate, target: Table, settings: Settings) -> float | None:
    """The secondary measure on a draw's target rows in the certified groups, with their labels shown."""
    if not certificate.rule.numeric:
        costs = np.array(certificate.prices[0].values)
        return float(np.mean([costs[at] for _, at in certificate.chosen]))
    if certificate.by not in (None, certificate.provenance.label):
        groups = read_groups(target, certificate.by_columns)
        known = np.isin(groups.levels, [canonical(risk.group) for risk in certificate.risks])
        if not known.any():
            return None
        target = target.take(known[groups.codes])
    labels = Labels(settings.label, settings.positive, strict=False)
    values = certificate.rule.measure(name, certificate.predict(target, check_scale=False), target, labels)
    return float(values.mean()) if len(values) else None
