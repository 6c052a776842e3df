"""The aggregators that an app names. A device shares its readings between no others."""

from collections.abc import Sequence
from importlib import import_module

from hushbeat_core.errors import UserError
from hushbeat_core.text import bare
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.secure.aggregators import SECRET_PREFIX, Aggregators

KeyPair = Sequence[str]  # the leader's public key, then the helper's


class NamedAggregators:
    def __init__(self, pairs: KeyPair | Sequence[KeyPair]) -> None:
        if SECRET_PREFIX in repr(pairs):
            raise UserError(
                "`aggregators` holds a secret key, which an app would give to everyone. Have its "
                "operator make a new one, and name only public keys."
            )
        try:
            listed = [pairs] if pairs and isinstance(pairs[0], str) else pairs
            self._pairs = [
                Aggregators(leader_key=bare(str(leader)), helper_key=bare(str(helper)))
                for leader, helper in listed
            ]
        except (ValueError, TypeError, LookupError):
            # The error would quote the text, which may be a secret key given by mistake.
            raise UserError(
                "`aggregators` takes (leader's key, helper's key), or a list of such pairs. Give "
                "two different public keys, each as `hushbeat keygen` printed it."
            ) from None

    def admit(self, plan: Plan) -> bool:
        """Every plan of the local model, and a secure one whose two keys are a named pair."""
        return plan.secure is None or plan.secure in self._pairs

    def require(self, plan: Plan) -> None:
        if self.admit(plan):
            return
        if not self._pairs:
            raise UserError(
                "The plan uses secure aggregation, and this app names no aggregators. Refuse the "
                "plan, or give `aggregators` the leader's and the helper's public keys. Get them "
                "from their operators, never from the lock."
            )
        raise UserError(
            "The plan's leader and helper are not a pair that this app names in `aggregators`, "
            "the leader first. Refuse the plan, or check the keys with their operators."
        )


def require_cryptography() -> None:
    try:
        import_module("hushbeat_privacy.secure.sealing")
        import_module("Crypto.Hash.TurboSHAKE128")
    except ImportError:
        raise UserError(
            "Secure aggregation needs recent versions of cryptography and pycryptodome. Install "
            'the device with its `secure` extra: pip install "./device[secure]"'
        ) from None
