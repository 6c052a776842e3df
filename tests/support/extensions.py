"""A lock format for plans and questions that exist only in tests."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from hushbeat_privacy.derive import derive
from hushbeat_privacy.design import Design
from hushbeat_privacy.release.tree import Tree
from hushbeat_schemas.locks import LOCK_FORMATS, Lock
from support.plans import plan_document


@dataclass
class TrialFormat:
    """It dumps live classes, which a released format must never do."""

    plan_type: type
    question_type: type

    @property
    def _parts(self):
        return TypeAdapter(
            tuple[
                self.plan_type,
                float,
                Tree,
                tuple[self.question_type, ...],
                tuple[tuple[float, ...], ...],
            ]
        )

    def read(self, document):
        return Design(*self._parts.validate_python(document["parts"]))

    def write(self, design):
        parts = design.plan, design.rho, design.strategy, design.questions, design.noise_scales
        return {"parts": self._parts.dump_python(parts, mode="json")}


def locked(folder, monkeypatch, plan_type, question_type, **changes):
    """A lock of a plan with no heart rate, and the file that holds it."""
    monkeypatch.setitem(LOCK_FORMATS, 99, TrialFormat(plan_type, question_type))
    lock = Lock.of(derive(plan_type.model_validate(plan_document(heart_rate=None, **changes))))
    path = folder / "trial.lock.json"
    path.write_text(lock.text)
    return lock, path
