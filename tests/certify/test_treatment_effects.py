import re
import runpy
from pathlib import Path


def test_one_step_covers_individual_effects_and_ignoring_the_shift_does_not(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "treatment_effects.py", run_name="__main__")
    shares = [float(share) for share in re.findall(r"([\d.]+)% of the", capsys.readouterr().out)]
    assert len(shares) == 4
    assert max(shares[:2]) < 87
    assert all(90 <= share < 94 for share in shares[2:])
