from hushbeat_privacy.guarantee import guarantee
from support.plans import make_lock

SPORT = {"name": "sport", "kind": "category", "attribute": "workout", "candidates": ["run", "swim"]}
FAST = {"name": "fast", "kind": "yes-no", "above_bpm": 120}


def test_a_lasting_attribute_is_said_to_cost_every_period():
    words = guarantee(make_lock(question=[SPORT, FAST]))["words"]["local"]
    assert "(workout) that is set with no time" in words
    assert "costs ε = 4 every day" in words
    assert "attribute" not in guarantee(make_lock(question=[FAST]))["words"]["local"]


def test_the_release_guarantee_leaves_out_the_stores_files():
    covered, _, rest = guarantee(make_lock())["words"]["release"].partition("does not hold")
    assert "exports, the API and the dashboard" in covered
    assert "the store's files and system columns" in rest
