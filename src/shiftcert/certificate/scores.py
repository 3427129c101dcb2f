"""What the certified scores looked like, and whether later ones have the same scale and order."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.certificate import scales
from shiftcert.certificate.scales import FEWEST, LEVELS, Reference
from shiftcert.certificate.sketches import sketch_source
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.records import Scale, ScoreProfile
from shiftcert.rules import Rule

ROWS, CELLS = 10_000, 1_000_000
"""The most that are looked at."""
ADVICE = "Score all rows with the same model, on the same scale."
OVERRIDE = "Only if you have made sure of that, pass check_scale=False (--no-check-scale)."


def profile_scores(rule: Rule, source: Table, target: Table | None, label: str) -> ScoreProfile | None:
    if not rule.columns:
        return None
    tables = [source] if target is None else [source, target]
    samples = [_sample(rule, table) for table in tables]
    return ScoreProfile(
        scales=tuple(_scale([each[:, part] for each in samples]) for part in _parts(rule)),
        ordered=all(_in_order(rule, table) for table in tables),
        top_shares=tuple(tuple(_top_shares(each).round(4).tolist()) for each in samples),
        source=sketch_source(rule, source, label),
    )


def check_scale(rule: Rule, table: Table, source: Table) -> None:
    """Hold a target against its source. This is lenient, since a large shift is what certify is for."""
    if rule.columns:
        before, now = _sample(rule, source), _sample(rule, table)
        for part in _parts(rule):
            if fault := _fault(rule, now[:, part], _scale([before[:, part]]), widths=10, gain=0.45):
                raise InputError(f"{_subject(rule, part, table)} {fault.format('source')}. {ADVICE}")


def check_later_scores(rule: Rule, profile: ScoreProfile | None, table: Table) -> None:
    """Hold rows against a certificate. One of format 1 knows only whether its scores were probabilities."""
    if not rule.columns:
        return
    now = _sample(rule, table)
    for number, part in enumerate(_parts(rule)):
        if profile is None:
            fault = _not_probabilities(rule, now) if len(now) >= FEWEST else None
        else:
            widths = 10 if len(now) < FEWEST else 0.75
            fault = _fault(rule, now[:, part], profile.scales[number], widths=widths, gain=0.3)
        if fault:
            raise InputError(
                f"{_subject(rule, part, table)} {fault.format('certified')}. {ADVICE} {OVERRIDE}"
            )
    if profile is not None and (column := _reordered(now, np.array(profile.top_shares))) is not None:
        raise InputError(
            f"Column {rule.columns[column]!r} of the {table.role} table holds the highest score as often as "
            "another column did when the rule was certified. The columns seem to be in another order than "
            f"their names. See that they are named as the source's were. {OVERRIDE}"
        )


def _sample(rule: Rule, table: Table) -> Floats:
    most = max(min(ROWS, CELLS // len(rule.columns)), 5 * FEWEST)
    if len(table) > most:
        table = table.take(np.sort(np.random.default_rng(0).choice(len(table), most, replace=False)))
    return table.matrix([table.require(name, "score") for name in rule.columns]).astype(float)


def _parts(rule: Rule) -> list[slice]:
    """The columns that share one scale."""
    ends = np.cumsum([0, *map(len, rule.scales())]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def _subject(rule: Rule, part: slice, table: Table) -> str:
    first, *others = rule.columns[part]
    return f"The scores in column {first!r}{' and its fellows' * bool(others)} of the {table.role} table"


def _scale(samples: Sequence[Floats]) -> Scale:
    return Scale(
        quantiles=tuple(
            tuple(np.quantile(each.max(axis=1), LEVELS, method="nearest").tolist()) for each in samples
        ),
        rows=min(map(len, samples)),
        normalised=scales.normalised_form(samples[0], 0.01),
    )


def _in_order(rule: Rule, table: Table) -> bool:
    columns = [table.require(name, "score") for name in rule.columns]
    place = {name: j for j, name in enumerate(table.names)}
    return columns == sorted(columns, key=place.__getitem__)


def _fault(rule: Rule, scores: Floats, scale: Scale, *, widths: float, gain: float) -> str | None:
    """What is wrong with the scores, with {} for whose scores they are held against."""
    reference, probabilities = Reference(np.array(scale.quantiles), scale.rows), rule.on_probabilities()
    with np.errstate(all="ignore"):
        if fault := _not_probabilities(rule, scores) or _renormalised(scores, scale, probabilities):
            return fault
        if probabilities is False and scales.look_like_probabilities(scores, reference):
            return "all lie in [0, 1], but most of the {} scores do not"
        if change := scales.known_change(scores, reference, gain, of_classifier=probabilities is not None):
            return f"are unlike the {{}} scores, and look like {change}"
        top = scores.max(axis=1)
        if probabilities is False and scales.cross_zero(top, reference):
            return "lie on the other side of 0 from all the {} scores"
        if not probabilities and scales.is_far(top, reference, widths):
            low, high = reference.quantiles.min(), reference.quantiles.max()
            return f"are about {np.median(top):.3g}, but the {{}} scores lie between {low:.3g} and {high:.3g}"
    return None


def _not_probabilities(rule: Rule, scores: Floats) -> str | None:
    outside = np.mean(((scores < -0.01) | (scores > 1.01)).any(axis=1))
    if rule.on_probabilities() and outside > 0.1:
        return f"lie outside [0, 1] in {outside:.0%} of the rows, but the {{}} scores lie inside"
    return None


def _renormalised(scores: Floats, scale: Scale, probabilities: bool | None) -> str | None:
    """Class scores that sum to 1 show their form even in one row. Multi-label ones may do so by chance."""
    before = scale.normalised
    if before is not None and scales.normalised_form(scores, 0.1, [before]):
        return None
    now = None if np.array_equal(scores, scores.round()) else scales.normalised_form(scores, 1e-5)
    if now is not None and (before is not None or probabilities is False):
        return f"are {now}, but the {{}} scores are {before or 'not'}"
    if before is not None and (len(scores) >= FEWEST or scores.max() > scales.FORMS[before][1] + 0.01):
        return f"are not the {before} of all the classes, as the {{}} scores are"
    return None


def _top_shares(scores: Floats) -> Floats:
    return np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) / len(scores)


def _reordered(scores: Floats, certified: Floats) -> int | None:
    """A column that moved, if the columns' shares of top scores are the certified ones in another order."""
    shares = _top_shares(scores)
    if len(scores) < FEWEST or len(shares) < 2:
        return None
    given = np.abs(certified - shares).sum(axis=1).min() / 2
    if given < 0.25 + np.sqrt(len(shares) / len(scores)):
        return None
    for before in certified:
        # Rows of one class alone can match the largest share, but not the second largest.
        same = np.abs(np.sort(before) - np.sort(shares)).sum() / 2 < given / 8
        if same and np.sort(shares)[-2] >= np.sort(before)[-2] / 2 - 0.005:
            return int(np.argmax(shares - before))
    return None
