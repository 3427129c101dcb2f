"""Kernel mean matching with your own options, to pass as `weight_model`."""

from dataclasses import asdict, dataclass

from shiftcert._arrays import Floats
from shiftcert.weights.kernel import kmm, vfkmm
from shiftcert.weights.pair import Pair


@dataclass(frozen=True, kw_only=True)
class KMM:
    """Kernel mean matching by one quadratic program. The defaults are those of Almeida et al.

    Parameters
    ----------
    cap
        The largest weight.
    epsilon
        How far the weights' mean may be from 1 before they are normalised. By default 1 − 1/√n_source.
    bandwidth
        σ in the kernel exp(−‖x − x′‖²/σ²). By default the median distance between rows.
    """

    cap: float = 10_000
    epsilon: float | None = None
    bandwidth: float | None = None

    def match(self, pair: Pair) -> Floats:
        return kmm(pair.features, seed=pair.seed, **asdict(self))


@dataclass(frozen=True, kw_only=True)
class VFKMM(KMM):
    """`KMM`, averaged over bootstrap samples of the source, for tables of any size.

    Parameters
    ----------
    sample_size
        The rows in each sample.
    coverage
        The chance that a row is in some sample, which sets the number of samples.
    """

    sample_size: int = 1000
    coverage: float = 0.9999

    def match(self, pair: Pair) -> Floats:
        return vfkmm(pair.features, seed=pair.seed, n_jobs=pair.n_jobs, **asdict(self))
