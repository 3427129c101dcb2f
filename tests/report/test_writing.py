import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import pytest

import shiftcert
from shiftcert.report import write_report


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flags", "custom", "groups refused", "infinite"])
def test_a_loaded_certificate_writes_the_same_bytes(case, name, tmp_path):
    case(name).save(tmp_path / "cert.json")
    shiftcert.load(tmp_path / "cert.json").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == case(name).report().encode()


def test_an_unwritable_path_is_an_input_error(case, tmp_path):
    with pytest.raises(shiftcert.InputError, match="Cannot write"):
        case("no target").report(tmp_path / "missing" / "report.html")


def test_threads_agree_and_leave_the_settings_alone(case):
    certs, before = [case("flags"), case("sets")] * 2, matplotlib.rcParams.copy()
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(write_report, certs))
    assert pages == [write_report(cert) for cert in certs[:2]] * 2
    assert matplotlib.rcParams.copy() == before


def test_a_dark_theme_or_latex_does_not_reach_the_page(case):
    with matplotlib.style.context(["dark_background", {"text.usetex": True}]):
        themed = case("flags").report()
    assert themed == case("flags").report()


def test_the_notebook_needs_no_matplotlib_and_the_page_no_pyplot(case, tmp_path):
    case("flags").save(tmp_path / "cert.json")
    code = """
import sys, shiftcert
cert = shiftcert.load(sys.argv[1])
cert._repr_html_()
assert "matplotlib" not in sys.modules
sys.stdout.buffer.write(cert.report().encode())
assert "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "cert.json"], capture_output=True, check=True
    )
    assert done.stdout == case("flags").report().encode()
