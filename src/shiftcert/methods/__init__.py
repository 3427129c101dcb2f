"""Ways to turn weights and losses into evidence. A new method is one file and one entry in `METHODS`."""

from shiftcert.methods.augmented import Augmented
from shiftcert.methods.base import Method, Problem, Split
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.ltt import LearnThenTest
from shiftcert.methods.ltt_iw import ImportanceWeighted
from shiftcert.methods.ltt_rs import RejectionSampling
from shiftcert.methods.one_step import OneStep
from shiftcert.methods.tmle import Targeted

__all__ = ["METHODS", "Evidence", "Method", "Problem", "Split"]

METHODS: dict[str, type[Method]] = {
    "augmented": Augmented,
    "ltt": LearnThenTest,
    "ltt-iw": ImportanceWeighted,
    "ltt-rs": RejectionSampling,
    "one-step": OneStep,
    "tmle": Targeted,
}
