"""How large a run is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    runs: int
    """The runs of LTT, LTT-RS and LTT-IW."""
    variant_runs: int
    """The runs of LTT-IW's variants."""
    model_runs: int
    """The runs of the methods that fit models in every run, and so take much longer."""
    fraud_rows: int
    """The size of the synthetic population that stands in for BAF."""
    trials: int
    """Optuna's trials for each LightGBM model."""
    target_rows: int
    """The most target rows that a run is shown."""
    class_domains: int
    fraud_sizes: tuple[int, ...]
    class_sizes: tuple[int, ...]
    airfoil_sizes: tuple[int, ...]
    bound_size: int = 10_000
    """The source size at which appendix E varies the bound on the weights."""


QUICK = Scale(
    runs=100,
    variant_runs=100,
    model_runs=20,
    fraud_rows=200_000,
    trials=3,
    target_rows=3_000,
    class_domains=3,
    fraud_sizes=(1_000, 3_000, 10_000),
    class_sizes=(300, 1_000, 3_000),
    airfoil_sizes=(375, 1_000, 3_000),
)
FULL = Scale(
    runs=1_000,
    variant_runs=1_000,
    model_runs=50,
    fraud_rows=1_000_000,
    trials=50,
    target_rows=10_000,
    class_domains=6,
    fraud_sizes=(1_000, 3_000, 10_000, 30_000),
    class_sizes=(300, 1_000, 3_000, 10_000, 30_000),
    airfoil_sizes=(375, 1_000, 3_000),
)
