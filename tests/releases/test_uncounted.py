"""A total against operators never passes for one of a chain that it does not cover."""

import pytest

import hushbeat
from hushbeat.commands.status import _in_words
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_notes import chain_guarantee
from support.chains import make_chain
from support.plans import make_lock
from support.secure import KEYS

LOCAL = {"version": 2, "time__window": "12h"}
TABLE = {**LOCAL, "secure": KEYS}
NO_TABLE = {**TABLE, "device": {"reports_per_period": 1}}
NO_BOUND, MAYBE_NO_BOUND = "No local ε covers", "any earlier plan whose devices"
OPERATOR, MAYBE_OPERATOR = "of earlier local plans", "of any earlier local plan"


def chain(folder, *plans):
    locks = (make_lock(**plan, name=f"plan {number}") for number, plan in enumerate(plans))
    return make_chain(folder, [(lock, 1) for lock in locks])


def said(stores):
    facts = hushbeat.status(stores)
    words, sentences = _in_words(facts), facts["budget_spent"].get("uncounted", [])
    assert all(sentence in words for sentence in sentences)
    return {one for one in (NO_BOUND, MAYBE_NO_BOUND, OPERATOR, MAYBE_OPERATOR) if one in words}


@pytest.mark.parametrize(
    ("plans", "of_chain", "of_last_store"),
    [
        ([LOCAL], set(), set()),
        ([LOCAL, LOCAL], set(), {MAYBE_NO_BOUND}),
        ([NO_TABLE, NO_TABLE], set(), set()),
        ([NO_TABLE, LOCAL], {NO_BOUND}, {NO_BOUND}),
        ([NO_TABLE, TABLE], {NO_BOUND}, {NO_BOUND}),
        ([LOCAL, NO_TABLE], {OPERATOR}, {MAYBE_OPERATOR}),
        ([LOCAL, NO_TABLE, LOCAL], {NO_BOUND}, {MAYBE_NO_BOUND}),
    ],
)
def test_status_says_what_a_total_leaves_out(tmp_path, plans, of_chain, of_last_store):
    stores = chain(tmp_path, *plans)
    assert (said(stores), said(stores[-1])) == (of_chain, of_last_store)


def test_a_chains_guarantee_says_where_local_noise_and_keys_change(tmp_path):
    rekeyed = {**TABLE, "secure": {**KEYS, "helper_key": SecretKey.generate().public}}
    with Chain.open(chain(tmp_path, LOCAL, NO_TABLE, rekeyed)) as stores:
        notes = " ".join(chain_guarantee(stores)["notes"])
    assert "03-02T00:00:00Z, devices stop adding noise" in notes
    assert "03-03T00:00:00Z, devices begin to add noise" in notes
    assert "03-03T00:00:00Z, the aggregators' keys change" in notes
