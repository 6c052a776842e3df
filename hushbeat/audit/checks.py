"""A check, and the chance that it wrongly fails."""

from dataclasses import dataclass

# The chance that an honest plan fails an audit, and that any bound in it is too high.
FALSE_ALARM = 1e-6
# An audit spends this on each of fewer than twenty families of tests, and each family divides it
# among its own tests, so the union bound gives `FALSE_ALARM`.
FAMILY_ALARM = FALSE_ALARM / 20


@dataclass(frozen=True)
class Check:
    name: str  # stable, for programs
    claim: str
    passed: bool
    evidence: str
