"""Monitoring's false alarms and its delay to detection. Run: python experiments/monitoring.py

A 0/1 loss enters the test only through each batch's count, so thousands of streams run side by side on
the functions of `shiftcert.stats.sequential`. Some streams then go through `shiftcert.monitor` as tables, and
must raise the alarm at the same batch.
"""

import numpy as np
from scipy.special import bdtrc

import shiftcert
from shiftcert.stats import sequential
from shiftcert.synthetic import FraudShift

LEVEL, DELTA = 0.05, 0.05
NEVER = np.inf


def alarms(counts: np.ndarray, size: int, *, restarts: bool = True) -> np.ndarray:
    """Each stream's first batch with an alarm. `counts` holds the losses, as batches × streams."""
    losses = np.arange(size) < np.arange(size + 1)[:, None]
    gains = np.array([sequential.log_gains(batch - LEVEL, LEVEL) for batch in losses])
    stakes = np.tile(sequential.opening_stakes(), (counts.shape[1], 1))
    first = np.full(counts.shape[1], NEVER)
    for number, count in enumerate(counts, start=1):
        if restarts:
            stakes = sequential.advance(stakes, gains[count], (number - 1) * size, number * size)
            capital = sequential.log_capital(stakes, number * size)
        else:  # All the money is in play from the start.
            stakes = stakes + gains[count]
            capital = np.logaddexp.reduce(stakes, axis=1) - np.log1p(-sequential.reserve(0))
        first = np.minimum(first, np.where(capital >= -np.log(DELTA), number, NEVER))
    return first


def repeated_tests(counts: np.ndarray, size: int) -> np.ndarray:
    """The invalid control: after every batch, an exact binomial test of all rows so far at level δ."""
    rows = size * np.arange(1, len(counts) + 1)[:, None]
    return (bdtrc(counts.cumsum(axis=0) - 1, rows, LEVEL) <= DELTA).any(axis=0)


def false_alarms(rng: np.random.Generator, streams: int = 4000) -> None:
    print("| rows a batch | looks | monitor | repeated binomial tests |\n| ---: | ---: | ---: | ---: |")
    for size, looks in ((1, 2000), (100, 1000), (1000, 1000)):
        counts = rng.binomial(size, LEVEL, (looks, streams))
        ours, control = np.isfinite(alarms(counts, size)).mean(), repeated_tests(counts, size).mean()
        print(f"| {size:,} | {looks:,} | {ours:.1%} | {control:.1%} |")


def delays(rng: np.random.Generator, streams: int = 500, size: int = 100, horizon: int = 500) -> None:
    """Rows from the change to the alarm: the median, and in brackets the 90th percentile."""
    risks = (0.06, 0.075, 0.1, 0.2)
    print("| before the change |", " | ".join(f"risk {risk:g}" for risk in risks), "|")
    print("| --- |" + " ---: |" * len(risks))
    for healthy, restarts in ((0, True), (0, False), (100, True), (1000, True), (1000, False)):
        cells = []
        for risk in risks:
            chances = np.repeat([0.04, risk], [healthy, horizon])[:, None]
            first = alarms(rng.binomial(size, chances, (len(chances), streams)), size, restarts=restarts)
            rows = np.quantile((first[first > healthy] - healthy) * size, [0.5, 0.9], method="inverted_cdf")
            median, late = (f"{each:,.0f}" if each < NEVER else f"over {horizon * size:,}" for each in rows)
            cells.append(f"{median} ({late})" if rows[0] < NEVER else median)
        before = f"{healthy * size:,} rows at risk 0.04" if healthy else "no rows"
        print(f"| {before}{'' if restarts else ', without the reserve'} |", " | ".join(cells), "|")


def cross_check(rng: np.random.Generator, streams: int = 50, size: int = 100, batches: int = 40) -> None:
    source = {"score": np.linspace(0, 0.4, 200), "label": np.zeros(200)}
    certificate = shiftcert.certify(source, at_most={"fpr": LEVEL}, confidence=1 - DELTA, thresholds=[0.5])
    counts = rng.binomial(size, 0.07, (batches, streams))
    found = []
    for stream in counts.T:
        state = None
        for count in stream:
            scores = rng.uniform(0, 0.4, size) + 0.6 * (np.arange(size) < count)
            state = shiftcert.monitor(certificate, {"score": scores, "label": np.zeros(size)}, state=state)
        found.append(state.risks[0].alarm_batch or NEVER)
    agree = np.count_nonzero(alarms(counts, size) == found)
    print(f"shiftcert.monitor agrees with the simulation on {agree} of {streams} streams.")


def chosen_rows(rng: np.random.Generator, runs: int = 200, budget: int = 200) -> None:
    """One batch of 5,000 synthetic fraud rows, of which 5% are positive."""
    fraud, grid = FraudShift(), np.geomspace(0.9, 1e-3, 2000)
    print(f"| true rate | {budget} chosen labels | {budget} uniform labels |\n| ---: | ---: | ---: |")
    for rate in (0.05, 0.06, 0.075, 0.1):
        threshold, source = float(np.interp(rate, fraud.true_risk(grid), grid)), fraud.population(3000)
        source["label"] = source["score"] > threshold / 2
        certificate = shiftcert.certify(source, at_most={"fpr": LEVEL}, thresholds=[threshold])
        found = []
        for seed in rng.integers(2**32, size=runs).tolist():
            rows = fraud.population(5000, seed, of="target")
            batch, labels = {"score": rows["score"]}, rows["label"]
            asked = shiftcert.monitor(certificate, batch, budget=budget)
            chosen = shiftcert.monitor(certificate, batch, labels=labels[list(asked.to_label)], state=asked)
            uniform = shiftcert.monitor(
                certificate, {"score": rows["score"][:budget], "label": labels[:budget]}
            )
            found.append((chosen.alarm, uniform.alarm))
        print(f"| {rate:g} |", " | ".join(f"{share:.1%}" for share in np.mean(found, axis=0)), "|")


if __name__ == "__main__":
    for seed, part in enumerate((false_alarms, delays, cross_check, chosen_rows)):
        part(np.random.default_rng(seed))
        print(flush=True)
