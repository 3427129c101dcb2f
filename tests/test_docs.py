"""The docs' code runs, their links lead somewhere, and the examples do what they say."""

import doctest
import importlib
import pkgutil
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import shiftcert
from examples import classifier, prediction_sets
from shiftcert.cli import main
from shiftcert.rules.risks import AT_LEAST, AT_MOST
from shiftcert.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "pages",
    [
        "README.md docs/monitoring.md docs/commands.md docs/planning.md",
        "docs/tutorial.md docs/report.md docs/certificate.md",
        "docs/how-to.md",
        "docs/audit.md",
        "docs/scikit-learn.md",
    ],
)
def test_the_code_runs_and_certifies(pages, tmp_path, monkeypatch):
    """Each page goes on from those before it. A block with no language is a pattern, or is slow."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    names, text = {}, "".join(map(read, pages.split()))
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
            assert all(each.certified for each in names.values() if isinstance(each, shiftcert.Certificate))
        for line in re.findall(r"^shiftcert (.*)", block if language == "sh" else "", re.MULTILINE):
            assert main(shlex.split(line, comments=True)) == 0
    assert {"cert", "flagger"} & set(names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", read(page)):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_reference_names_everything():
    names = [*(field.name for field in fields(Settings)), *AT_MOST, *AT_LEAST, *shiftcert.__all__]
    assert [name for name in names if f"`{name}`" not in read("docs/reference.md")] == ["__version__"]


@pytest.mark.slow
def test_the_docstrings_examples_are_right():
    modules = pkgutil.walk_packages(shiftcert.__path__, "shiftcert.")
    results = [
        doctest.testmod(importlib.import_module(each.name)) for each in modules if "__" not in each.name
    ]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("example", [classifier, prediction_sets])
def test_the_walk_from_training_to_monitoring(example, tmp_path):
    cert, watched = example.main(tmp_path)
    assert cert.certified
    assert not watched.alarm
    assert shiftcert.load(tmp_path / "cert.json") == cert
    assert pd.read_csv(tmp_path / "decided.csv")["decision"].nunique() > 1
    assert "<svg" in read(tmp_path / "report.html")
