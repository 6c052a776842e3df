"""Every mistake in a plan or scenario is explained in Hushbeat's own words."""

import re
import tomllib
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from pydantic import ValidationError

from hushbeat import Plan, UserError, load_plan
from hushbeat_device_sim.people import Scenario, load_scenario
from hushbeat_schemas.mistakes import explain_content
from support.commands import hushbeat
from support.plans import write_plan

EXAMPLES = Path(__file__).parents[2] / "examples"
WRONG = [True, -1, 0, 1.5, 10**30, 10**400, float("nan"), "", "?", "9" * 5000, [], {}, [[]] * 51]
PYDANTIC = re.compile(r"should|valid|Input|instance|uple|ictionary|pattern|\btag\b|Change it\.$")
FAST = {"name": "fast", "kind": "yes-no", "above_bpm": 120}


def places(part, path=()):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part))[:6]:
            yield (*path, key)
            yield from places(part[key], (*path, key))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("[ps]*/*.toml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_no_wrong_value_anywhere_gets_the_validators_words(path):
    model = Plan if path.parent.name == "plans" else Scenario
    document, messages = tomllib.loads(path.read_text(encoding="utf-8")), set()
    for *outer, last in list(places(document)):
        holder = reduce(getitem, outer, document)
        before = holder[last]
        for holder[last] in WRONG:
            try:
                model.model_validate(document)
            except ValidationError as error:
                messages.add(explain_content(error, model))
        holder[last] = before
    assert len(messages) > 20
    assert [message for message in messages if PYDANTIC.search(message)] == []


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"attribute": "x"}, "`question[1].attribute` for the kind 'yes-no'. It takes `name`,"),
        ({"abov_bpm": 3}, "Did you mean `question.above_bpm`?"),
        ({"kind": "yesno"}, "`question[1].kind` cannot be 'yesno'. Write one of 'salient-points',"),
        ({"name": "a b"}, "`question[1].name` cannot be 'a b'. Write a letter, then"),
        ({"consecutive": "yes"}, "Write true or false"),
    ],
)
def test_a_mistake_in_a_question(tmp_path, question, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_plan(write_plan(tmp_path / "plan.toml", question=[FAST | question]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("devices =\xa05", "Line 2 has U+00A0 (no-break space) at column 10. Type a plain space"),
        ("devices = 5\u202f000", "narrow no-break space"),
        ("name = \u201cfever\u201d", "(left double quotation mark) at column 8. Type a straight"),
        ('name = "fever\u201d', "right double quotation mark"),
        ("\u200bdevices = 5", "(zero width space) at column 1. It is invisible"),
        ("\ufeffdevices = 5", "U+FEFF"),
        ("devices = \u20135", "(en dash) at column 11. Type a plain hyphen"),
        ("devices \uff1d 5", "(fullwidth equals sign) at column 9"),
        ('name = "Zürich" 5', "Mend it and try again"),
        pytest.param("devices = " + "9" * 5000, "number too long", id="long"),
    ],
)
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_a_character_from_a_word_processor_is_named(tmp_path, line, message, end):
    (tmp_path / "story.toml").write_bytes(f"version = 1\r\n{line}{end}".encode())
    with pytest.raises(UserError, match=re.escape(message)):
        load_scenario(tmp_path / "story.toml")


@pytest.mark.parametrize(
    ("text", "notes"), [("", 1), ('# soon\nversion = 1\nname = "x"', 1), ("devices = 5", 0)]
)
def test_a_scenario_that_changes_nothing_gets_a_note(tmp_path, caplog, text, notes):
    (tmp_path / "story.toml").write_text(text)
    load_scenario(tmp_path / "story.toml")
    assert caplog.text.count("changes nothing") == notes


@pytest.mark.slow
def test_init_gives_the_note_on_an_encoding_once(tmp_path):
    plan = write_plan(tmp_path / "plan.toml")
    plan.write_bytes(plan.read_text().encode("utf-16"))
    assert hushbeat("init", plan, "--store", tmp_path / "s.db").stderr.count("UTF-16") == 1
