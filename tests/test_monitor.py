import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import bdtrc

import shiftcert
from experiments.monitoring import alarms, repeated_tests
from shiftcert import InputError, certify, monitor
from shiftcert.cli import main
from shiftcert.stats import sequential


def binary(seed, n=200, drift=0.0):
    """`drift` raises the scores of the negative rows."""
    rng = np.random.default_rng(seed)
    label = rng.random(n) < 0.3
    score = 1 / (1 + np.exp(-rng.normal(np.where(label, 2, drift - 2))))
    return pd.DataFrame({"score": score, "label": label.astype(int), "city": rng.choice(["Oslo", "Rome"], n)})


def classes(seed, n=600, skill=3.0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    odds = np.exp(rng.normal(size=(n, 3)) + skill * np.eye(3)[truth])
    scores = dict(zip(["score_a", "score_b", "score_c"], (odds / odds.sum(axis=1)[:, None]).T, strict=True))
    marks = {f"has_{name}": (truth == j) | (rng.random(n) < 0.03) for j, name in enumerate("abc")}
    return pd.DataFrame(scores | marks | {"label": np.array(list("abc"))[truth]})


def numbers(seed, n=600, noise=1.0):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=n)
    return pd.DataFrame({"score": score, "label": score + noise * rng.normal(size=n)})


@pytest.fixture(scope="module")
def cert():
    return certify(binary(0, 1000), at_most={"fpr": 0.05})


def test_the_capital_matches_a_literal_ledger():
    rng, level = np.random.default_rng(0), 0.2
    bets = sequential.bets(level)
    money, stakes, rows = [0.5 / len(bets)] * len(bets), sequential.opening_stakes(), 0
    for size in (5, 1, 300, 40):
        losses = rng.choice([0, 0, 0, 0.5, 1], size)
        paid = (sequential.reserve(rows) - sequential.reserve(rows + size)) / len(bets)
        money = [
            had * math.prod(1 + bet * (loss - level) for loss in losses) + paid
            for had, bet in zip(money, bets, strict=True)
        ]
        stakes = sequential.advance(stakes, sequential.log_gains(losses - level, level), rows, rows + size)
        rows += size
        assert sequential.log_capital(stakes, rows) == pytest.approx(
            math.log(sum(money) + sequential.reserve(rows))
        )


@pytest.mark.parametrize("level", [1e-6, 0.05, 0.5, 0.999])
def test_the_capital_is_a_martingale_at_the_boundary(level):
    def capital(loss):
        gains = sequential.log_gains(np.array([loss - level]), level)
        return np.exp(sequential.log_capital(sequential.advance(sequential.opening_stakes(), gains, 0, 1), 1))

    assert level * capital(1) + (1 - level) * capital(0) == pytest.approx(1, abs=1e-12)


def test_false_alarms_stay_within_delta_and_repeated_tests_do_not():
    counts = np.random.default_rng(1).binomial(100, 0.05, (300, 1000))
    assert bdtrc(np.isfinite(alarms(counts, 100)).sum() - 1, 1000, 0.05) > 0.01
    assert bdtrc(repeated_tests(counts, 100).sum() - 1, 1000, 0.05) < 1e-9


def test_a_long_healthy_stretch_does_not_hide_a_rise():
    chances = np.repeat([0.03, 0.1], [500, 20])[:, None]
    counts = np.random.default_rng(2).binomial(100, chances, (520, 50))
    assert ((alarms(counts, 100) > 500) & (alarms(counts, 100) <= 520)).all()
    assert np.isinf(alarms(counts, 100, restarts=False)).all()


def test_sorted_batches_at_the_boundary_of_four_claims_hold_delta_jointly():
    source = binary(0, 2000).assign(score=lambda rows: rows.label * 0.8 + 0.1)
    goals = {"at_most": {"fpr": 0.2}, "at_least": {"recall": 0.8}, "by": "city", "thresholds": [0.5]}
    cert, rng, raised = certify(source, confidence=0.8, **goals), np.random.default_rng(3), 0
    for _ in range(40):
        state = None
        for day in range(6):
            label, wrong = rng.integers(2, size=200), np.sort(rng.random(200) < 0.2)[::-1]
            rows = {"score": (label ^ wrong) * 0.8 + 0.1, "label": label, "day": np.full(200, day)}
            state = monitor(cert, rows | {"city": rng.choice(["Oslo", "Rome"], 200)}, state=state)
        raised += state.alarm
    assert state.alarm_at == pytest.approx(4 / 0.2)
    assert bdtrc(raised - 1, 40, 0.2) > 0.01


def test_the_order_within_a_batch_does_not_count(cert):
    rows = binary(1, drift=0.5)
    assert monitor(cert, rows).risks == monitor(cert, rows.sort_values("score", ascending=False)).risks


def covered(cert, rows):
    return cert.predict(rows)[np.arange(len(rows)), rows.label.map("abc".index)]


def missed_labels(cert, rows):
    marks = rows.filter(like="has_").to_numpy()
    return np.mean((marks & ~cert.predict(rows)).sum(axis=1) / marks.sum(axis=1))


def wrong_answers(cert, rows):
    answers = cert.predict(rows)
    return (answers != rows.label.to_numpy(object))[pd.notna(answers)].mean()


def outside(cert, rows):
    lower, upper = cert.predict(rows).T
    return np.mean((rows.label < lower) | (rows.label > upper))


def shuffled(seed):
    return binary(seed, 600).assign(label=binary(seed + 100, 600).label)


def flags(seed):
    return binary(seed, 1000)


def guessing(seed):
    return classes(seed, skill=0)


RULES = {
    "fpr": (flags, shuffled, {"at_most": {"fpr": 0.05}}, lambda c, r: c.predict(r)[r.label == 0].mean()),
    "recall": (
        flags,
        shuffled,
        {"at_least": {"recall": 0.9}},
        lambda c, r: c.predict(r)[r.label == 1].mean(),
    ),
    "precision": (
        flags,
        shuffled,
        {"at_least": {"precision": 0.9}},
        lambda c, r: r.label[c.predict(r)].mean(),
    ),
    "per group": (
        flags,
        shuffled,
        {"at_most": {"fpr": 0.1}, "by": "city", "per_group": True},
        lambda c, r: c.predict(r)[(r.label == 0) & (r.city == "Rome")].mean(),
    ),
    "sets": (classes, guessing, {"at_most": {"miscoverage": 0.1}}, lambda c, r: 1 - covered(c, r).mean()),
    "per class": (
        classes,
        guessing,
        {"at_most": {"miscoverage": 0.1}, "by": "label", "per_group": True},
        lambda c, r: 1 - covered(c, r)[r.label == "c"].mean(),
    ),
    "multilabel": (classes, guessing, {"at_most": {"multilabel_fnr": 0.1}, "label": "has_*"}, missed_labels),
    "selective": (classes, guessing, {"at_most": {"selective_error": 0.05}}, wrong_answers),
    "interval": (
        numbers,
        lambda seed: numbers(seed, noise=2),
        {"at_most": {"interval_miscoverage": 0.1}},
        outside,
    ),
}


@pytest.mark.parametrize("name", RULES)
def test_every_rule_is_measured_as_it_decides_and_alarms_when_broken(name, tmp_path):
    healthy, broken, goal, measure = RULES[name]
    cert, path = certify(healthy(0), **goal), tmp_path / "state.json"
    cert.save(tmp_path / "cert.json")
    assert not monitor(cert, healthy(1), state=path).alarm
    result = monitor(tmp_path / "cert.json", broken(2), state=path)
    assert result.risks[-1].alarm_batch == 2
    assert result.risks[-1].latest == pytest.approx(measure(cert, broken(2)))
    assert result.risks[-1].estimate == pytest.approx(measure(cert, pd.concat([healthy(1), broken(2)])))


def test_the_alarm_names_the_group_and_is_sticky():
    cert = certify(binary(0, 2000), at_most={"fpr": 0.05}, by="city")
    state = monitor(cert, pd.concat([binary(1).assign(city=" oslo"), binary(2, drift=2).assign(city="Rome")]))
    assert [risk.group for risk in state.risks if risk.alarm_batch] == ["Rome"]
    state = monitor(cert, binary(3, 20_000, drift=-2), state=state)
    assert state.risks[1].e_value < 1
    assert "group Rome (batch 1)" in state.verdict
    assert "'Lima'" in monitor(cert, binary(4).assign(city="Lima"), state=state).verdict


def test_a_batch_may_lack_the_positive_class():
    rows = binary(0, 1000).replace({"label": {0: "ok", 1: "fraud"}})
    cert = certify(rows, at_least={"recall": 0.8}, positive="fraud")
    result = monitor(cert, binary(1).drop(columns="label").assign(truth="ok"), label="truth")
    assert (result.batches, result.risks[0].rows, result.risks[0].estimate) == (1, 0, None)


SAVES = {
    "renamed.csv": lambda rows, path: rows.to_csv(path, index=False),
    "sorted.csv": lambda rows, path: rows.sort_values("score").iloc[:, ::-1].to_csv(path),
    "european.csv": lambda rows, path: rows.rename(columns=str.upper).to_csv(path, sep=";", decimal=","),
    "narrow.parquet": lambda rows, path: (
        rows.astype({"score": "float32"}).iloc[[*range(1, 200), 0]].to_parquet(path)
    ),
    "rows.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True, date_format="iso"),
    "wider.csv": lambda rows, path: rows.assign(decision=rows.score > 0.5).drop(columns="age").to_csv(path),
    "rows.xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_repeat_in_another_form_is_not_counted(cert, name, tmp_path):
    times = pd.date_range("2024-01-13", periods=200, freq="h")
    rows = binary(1).assign(at=times, new=np.arange(200) % 3 == 0, age=[np.nan, 3.0, 4.0, 5.0] * 50)
    SAVES[name](rows, tmp_path / name)
    first = monitor(cert, binary(2), state=monitor(cert, rows))
    again = monitor(cert, tmp_path / name, state=first)
    assert again.repeated
    assert (again.batches, again.rows, again.risks) == (2, 400, first.risks)
    assert "repeats batch 1" in again.verdict


def test_plain_batches_that_look_alike_are_not_dropped_in_silence(cert, tmp_path):
    rows = pl.DataFrame({"score": [0.01] * 10, "label": [0] * 10})
    rows.write_csv(tmp_path / "a.csv")
    state = monitor(cert, tmp_path / "a.csv")
    assert monitor(cert, tmp_path / "a.csv", state=state).repeated
    with pytest.raises(InputError, match="a repeat or new rows that look alike"):
        monitor(cert, rows, state=state)


def test_ids_let_batches_overlap(cert, tmp_path):
    rows, path = binary(1, 300).assign(key=np.arange(300) + 10**18), tmp_path / "state.json"
    rows[100:].to_csv(tmp_path / "later.csv", index=False)
    monitor(cert, rows[:200], state=path, id="key")
    result = monitor(cert, tmp_path / "later.csv", state=path)
    assert result.risks == monitor(cert, rows[200:], state=monitor(cert, rows[:200])).risks
    assert "100 of 200 rows repeat" in result.verdict
    assert monitor(cert, rows[::2], state=path).repeated
    with pytest.raises(InputError, match="began with 'key'"):
        monitor(cert, rows, state=path, id="city")


def test_a_unit_counts_once_with_a_random_row():
    cert = certify(binary(0, 1000).assign(customer=range(1000)), at_most={"fpr": 0.05}, unit="customer")
    worst_first = {"score": [0.99] * 400 + [0.01] * 400, "label": [0] * 800, "customer": [*range(400)] * 2}
    result = monitor(cert, worst_first)
    assert result.rows == 400
    assert result.risks[0].estimate == pytest.approx(0.5, abs=0.1)


def test_concurrent_runs_lose_no_batch(cert, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda i: monitor(cert, binary(i // 2), state=tmp_path / "s.json"), range(12))
        )
    assert sorted(result.batches for result in results if not result.repeated) == [1, 2, 3, 4, 5, 6]


def test_bad_input_leaves_the_state_as_it_was(cert, tmp_path):
    path = tmp_path / "state.json"
    monitor(cert, binary(1), state=path)
    saved = path.read_text()
    for certificate, rows, options, message in [
        (certify(binary(5, 1000), at_most={"fpr": 0.05}), binary(2), {}, "another certificate"),
        (cert, binary(2).assign(label=np.nan), {}, "missing value"),
        (cert, binary(2).assign(score=50), {}, "same scale"),
        (cert, binary(2), {"confidence": 0.9}, "began with 0.95"),
        (certify(binary(0, 20), at_most={"fpr": 0.05}), binary(2), {}, "no threshold"),
        (certify(binary(0), at_most={shiftcert.Loss(np.zeros(200)): 0.1}), binary(2), {}, "your own loss"),
    ]:
        with pytest.raises(InputError, match=message):
            monitor(certificate, rows, state=path, **options)
        assert path.read_text() == saved
    later = saved.replace('"format": 2', '"format": 3')
    for content in ("", saved[:200], saved.replace('"batches": 1', '"batches": 2'), later, cert.to_json()):
        path.write_text(content)
        with pytest.raises(InputError, match="not a monitoring state"):
            monitor(cert, binary(2), state=path)
        assert path.read_text() == content
    with pytest.raises(InputError, match="folder must exist"):
        monitor(cert, binary(2), state=tmp_path / "absent" / "state.json")


def test_the_command_suits_a_scheduler(cert, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cert.save("cert.json")
    binary(1).assign(city="Malmö").to_csv("quiet.csv", encoding="latin-1")
    binary(2, drift=2).to_csv("bad.csv")

    def run(*arguments):
        return main(["monitor", "cert.json", *arguments, "--state", "state.json"]), capsys.readouterr().out

    assert run("absent.csv") == (2, "")
    status, out = run("quiet.csv", "--encoding", "latin-1")
    assert (status, out.split("\n")[0]) == (0, "No alarm after 200 rows in 1 batch.")
    assert run("bad.csv")[0] == 4
    status, out = run("bad.csv", "--json")
    assert status == 4
    assert json.loads(out).items() >= {"alarm": True, "repeated": True, "rows": 400}.items()
