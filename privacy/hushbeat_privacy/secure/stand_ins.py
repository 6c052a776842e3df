"""Keys that hold a place in a plan until the two aggregators have made their own.

They are well formed, so the plan can be locked and assessed. They are spelt from words, so nobody
has their secret halves, and nobody could open a report that was sealed to them.
"""

from hushbeat_privacy.secure.aggregators import Aggregators


def _stand_in(side: str) -> str:
    words = f"REPLACE-WITH-THE-{side}S-KEY".ljust(43, "-") + f"FROM-THE-{side}S-HUSHBEAT-KEYGEN"
    return f"hushbeat-public-{words.ljust(85, '-')}A"


STAND_INS = Aggregators(leader_key=_stand_in("LEADER"), helper_key=_stand_in("HELPER"))


def has_stand_in(keys: Aggregators | None) -> bool:
    return keys is not None and bool(set(dict(keys).values()) & set(dict(STAND_INS).values()))
