"""Measure the default method's validity, slack and label saving: python -m experiments.guarantee --help."""

import argparse
import json
from functools import partial
from pathlib import Path

from experiments.guarantee import natural, shifts, summary
from experiments.guarantee.draws import repeat, scenario_module
from experiments.guarantee.saving import label_saving

USUAL = (2000, 10_000)
VALIDITY = {
    "made-up": (USUAL, {}),
    "random-holes": (USUAL, {}),
    "large-holes": (USUAL, {}),
    "estimated": (USUAL, {}),
    "no-drift": (USUAL, {"drift": 1}),
    "known": (USUAL, {}),
    "few-labels": ((300, 10_000), {}),
    "many-labels": ((20_000, 10_000), {}),
}
DRAWS = dict.fromkeys([*VALIDITY, "saving-known"], 100)
DRAWS |= {"made-up": 40, "random-holes": 4, "large-holes": 2, "many-labels": 30}


def validity(study, name, folder, seeds, n_jobs):
    sizes, options = VALIDITY[study]
    found = repeat(name, folder, sizes, seeds, known=study == "known", n_jobs=n_jobs, **options)
    return {
        "violations": found.violations,
        "holds": bool(found.holds),
        "slack": found.slack,
        "certified": found.certified,
    }


def saving(study, name, folder, seeds, n_jobs):
    return label_saving(name, folder, seeds, n_jobs=n_jobs)


def names_for(study, folder):
    if study == "made-up":
        return list(shifts.KINDS)
    if study in shifts.HOLE_SHARES:
        return [name for name in shifts.RANDOM_HOLES if name.startswith(study)]
    if folder is None:
        return []
    module = scenario_module(folder)
    # Without a margin, a small hole is not allowed for. True weights have no need of the hard shifts.
    hard = [name for name in module.HARD if study != "no-drift" or not name.startswith("hole")]
    return [*module.NAMES, *(() if "known" in study else hard)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", help="a folder whose scenarios.py has load(name), NAMES and HARD")
    parser.add_argument("--natural", help="a folder whose natural.py has cases()")
    parser.add_argument("--out", type=Path, required=True, help="results already in this folder are kept")
    parser.add_argument(
        "--studies", nargs="*", choices=[*natural.STUDIES, *DRAWS], default=[*natural.STUDIES, *DRAWS]
    )
    parser.add_argument("--only", nargs="+", help="scenario names")
    parser.add_argument("--draws", type=int, help="for every study, in place of its own number")
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    for study in (each for each in options.studies if each in natural.STUDIES and options.natural):
        if not (path := options.out / f"{study}.json").exists():
            path.write_text(
                json.dumps(
                    natural.measure(study, options.natural, options.draws or natural.DRAWS, options.n_jobs)
                )
            )
    for study in (each for each in options.studies if each in DRAWS):
        measure, draws = (
            partial(validity if study in VALIDITY else saving, study),
            options.draws or DRAWS[study],
        )
        for name in names_for(study, options.scenarios):
            path = options.out / f"{study}.{name}.json"
            if not path.exists() and name in (options.only or [name]):
                found = {"draws": draws} | measure(name, options.scenarios, range(draws), options.n_jobs)
                path.write_text(json.dumps(found))
                print(study, name, found, flush=True)
    results = {}
    for study in DRAWS:
        for name in names_for(study, options.scenarios):
            if (path := options.out / f"{study}.{name}.json").exists():
                results.setdefault(study, {})[name] = json.loads(path.read_text())
    paths = {study: options.out / f"{study}.json" for study in natural.STUDIES}
    real = {study: json.loads(path.read_text()) for study, path in paths.items() if path.exists()}
    summary.write(results, natural.tables(real), options.out)


if __name__ == "__main__":
    main()
