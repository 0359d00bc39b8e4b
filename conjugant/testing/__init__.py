"""For the tests of a sampler: posteriors with known answers, and assertions about its output."""

from conjugant.testing.assertions import assert_agrees, assert_evidence
from conjugant.testing.suite import targets
from conjugant.testing.target import Target

__all__ = ["Target", "assert_agrees", "assert_evidence", "targets"]
