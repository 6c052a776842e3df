import codecs

import pytest

from hushbeat import UserError, load_plan
from hushbeat_core.text import UTF_8, decode, encoding_of, encoding_of_head
from hushbeat_device_sim.people import load_scenario
from support.plans import write_plan

WESTERN = ["Zürich", "São Paulo", "é", "£5 €", "ÅÄÖ", "±½", "18\u201339", "a\xa0b", "ÉTÉ", "a"]
OTHER = ["Пульс", "心拍数", "Tętno", "😀😀", "ε≤δ²", "\u200b", "\x07"]
FILES = ['name = "{}"\n', 'name = "{}" \n', "time;{}\r\n" + "2026-03-01T08:00:00Z;64\r\n" * 300]


def texts(words):
    return [file.format(word) for file in FILES for word in words]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_is_always_taken_as_utf_8(encoding):
    for text in [
        *texts(WESTERN + OTHER),
        *WESTERN,
        "",
        FILES[2] + "\0" * 4096,
        "time\0;" + FILES[2],
    ]:
        assert decode(text.encode(encoding), "f") == (text, None)
        assert encoding_of(text.encode(encoding), ["cp1252", "cp932", "gb18030"]) == UTF_8


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_short_and_odd_files_from_windows_are_read(encoding):
    for text in texts(WESTERN if encoding == "cp1252" else WESTERN + OTHER):
        assert decode(text.encode(encoding), "f").text == text


@pytest.mark.parametrize(("word", "page"), [("Пульс", "cp1251"), ("心拍数", "cp932")])
def test_a_caller_can_offer_another_code_page(word, page):
    for text in texts([word]):
        assert encoding_of(text.encode(page), [page]) == page


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_head_may_end_inside_a_character(encoding):
    text = "2026-03-01T08:00:00Z,64,é心😀\n" * 20
    data = text.encode(encoding)
    for cut in range(200, 330):
        assert codecs.decode(data, encoding_of_head(data[:cut])) == text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(UserError, match=r"plan\.toml is not text.*Save it as UTF-8"):
        decode(b"\x81\x8d\x8f", "plan.toml")


def test_a_plan_or_scenario_that_is_not_utf_8_gets_a_note(tmp_path, caplog):
    plan = write_plan(tmp_path / "plan.toml", cohorts=["north"])
    load_plan(plan)
    assert not caplog.messages
    plan.write_bytes(plan.read_text().replace("north", "Север").encode("cp1251"))
    load_plan(plan)
    (tmp_path / "story.toml").write_bytes("devices = 5".encode("utf-16"))
    load_scenario(tmp_path / "story.toml")
    assert "plan.toml is not UTF-8, and was read as Windows-1252." in caplog.messages[0]
    assert "story.toml is not UTF-8, and was read as UTF-16." in caplog.messages[1]
