"""P-values for the null "mean > level", and the procedures that select candidates with them.

Every test takes one sample of shape (n,) and returns a float, or one row per candidate, shape (k, n), and
returns k p-values. A p-value lies in [0, 1] and never rises as the level rises.
"""

from shiftcert.stats.binomial import binomial_lower, binomial_tail, binomial_upper, clopper_pearson
from shiftcert.stats.capital import betting, wsr
from shiftcert.stats.concentration import bernstein, hoeffding_bentkus, normal, self_normalised
from shiftcert.stats.dirichlet import bayesian_bootstrap, gaffke, gaffke_bounds
from shiftcert.stats.inversion import boundary, upper_bound
from shiftcert.stats.selection import PValues, bonferroni, fixed_sequence, holm, pareto_order

__all__ = [
    "PValues",
    "bayesian_bootstrap",
    "bernstein",
    "betting",
    "binomial_lower",
    "binomial_tail",
    "binomial_upper",
    "bonferroni",
    "boundary",
    "clopper_pearson",
    "fixed_sequence",
    "gaffke",
    "gaffke_bounds",
    "hoeffding_bentkus",
    "holm",
    "normal",
    "pareto_order",
    "self_normalised",
    "upper_bound",
    "wsr",
]
