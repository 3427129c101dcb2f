"""Measure the default method's validity and label saving: python -m experiments.guarantee --help."""

import argparse
import json
from functools import partial
from pathlib import Path

from experiments.guarantee import shifts, summary
from experiments.guarantee.draws import repeat, scenario_module
from experiments.guarantee.saving import label_saving

SIZES = {
    "known": (2000, 10_000),
    "estimated": (2000, 10_000),
    "few-labels": (300, 10_000),
    "small-target": (2000, 300),
    "many-labels": (20_000, 10_000),
    "made-up": (2000, 10_000),
}
DRAWS = dict.fromkeys(SIZES, 300) | {"made-up": 50, "saving-known": 300, "saving-estimated": 50}


def validity(study, name, folder, seeds, n_jobs):
    found = repeat(name, folder, SIZES[study], seeds, known=study == "known", n_jobs=n_jobs)
    return {
        "violations": found.violations,
        "holds": bool(found.holds),
        "slack": found.slack,
        "certified": found.certified,
    }


def saving(study, name, folder, seeds, n_jobs):
    return label_saving(name, folder, seeds, known=study == "saving-known", n_jobs=n_jobs)


def names_for(study, folder):
    if study == "made-up":
        return list(shifts.KINDS)
    if folder is None:
        return []
    module = scenario_module(folder)
    return [*module.NAMES, *(() if "known" in study or "saving" in study else module.HARD)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", help="a folder whose scenarios.py has load(name), NAMES and HARD")
    parser.add_argument("--out", type=Path, required=True, help="results already in this folder are kept")
    parser.add_argument("--studies", nargs="*", choices=DRAWS, default=list(DRAWS))
    parser.add_argument("--only", nargs="+", help="scenario names")
    parser.add_argument("--draws", type=int, help="for every study, in place of its own number")
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    for study in options.studies:
        measure, draws = partial(validity if study in SIZES else saving, study), options.draws or DRAWS[study]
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
    summary.write(results, options.out)


if __name__ == "__main__":
    main()
