import io
import json
from importlib.resources import files

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat import Lock
from hushbeat_privacy import randomness, schedule
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.reports import ReportCodec
from support.kafka import PREFIXES

PACKAGE = files("hushbeat_schemas")
SCHEMA = fastavro.parse_schema(json.loads((PACKAGE / "avro/report.v1.avsc").read_text()))
VECTORS = json.loads((PACKAGE / "vectors/device.json").read_text())
LOCK = Lock((PACKAGE / "vectors" / VECTORS["lock_file"]).read_bytes())
CODEC = ReportCodec.of(LOCK)


def reports(count, codec=CODEC):
    symbols = np.zeros((count, 1), np.uint8)
    rows = codec.encode(np.zeros(count, np.int64), 0, 7, randomness.nonces(count), symbols)
    return [row.tobytes() for row in rows]


@pytest.mark.parametrize("vector", VECTORS["reports"])
def test_our_codec_and_avro_agree_with_the_vectors(vector):
    codec = ReportCodec(bytes.fromhex(vector["plan"]), vector["symbols_in_plan"])
    nonce, expected = bytes.fromhex(vector["nonce"]), bytes.fromhex(vector["bytes"])
    ours = codec.encode(
        np.array([vector["cohort"]]),
        vector["question"],
        vector["window"],
        np.frombuffer(nonce, np.uint8)[None],
        np.array([vector["symbols"]], np.uint8),
    )
    assert ours.tobytes() == expected
    assert fastavro.schemaless_reader(io.BytesIO(expected), SCHEMA) == {
        "tag": b"R\x01",
        "cohort": vector["cohort"].to_bytes(2),
        "question": vector["question"].to_bytes(1),
        "window": vector["window"].to_bytes(4),
        "nonce": nonce,
        "symbols": bytes(vector["symbols"]).ljust(codec.symbols, b"\0"),
        "plan": codec.fingerprint,
    }


@pytest.mark.parametrize("size", [63, 64, 65, 127, 128, 8191, 8192, 20_000])
def test_our_codec_and_avro_agree_on_long_payloads(size):
    """Avro's length takes a second byte from 64 on, and a third from 8,192."""
    codec, nonces = ReportCodec(CODEC.fingerprint, size), randomness.nonces(1)
    payloads = np.random.default_rng(size).integers(256, size=(1, size), dtype=np.uint8)
    record = {
        "tag": b"R\x01",
        "cohort": (258).to_bytes(2),
        "question": b"\x03",
        "window": (7).to_bytes(4),
        "nonce": nonces.tobytes(),
        "symbols": payloads.tobytes(),
        "plan": codec.fingerprint,
    }
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, SCHEMA, record)
    theirs = buffer.getvalue()
    assert codec.encode(np.array([258]), 3, 7, nonces, payloads).tobytes() == theirs
    assert codec.size == len(theirs)
    longer = reports(1, ReportCodec(codec.fingerprint, size + 1))[0]
    unpacked = codec.unpack([theirs * 2, longer + theirs])
    assert np.array_equal(unpacked.reports.payloads, np.tile(payloads, (3, 1)))
    assert [(f.length, f.reason) for f in unpacked.fragments] == [(len(longer), "oversized")]


def test_the_device_steps_agree_with_the_vectors(monkeypatch):
    question = LOCK.questions[0]
    for vector in VECTORS["schedules"]:
        chosen = schedule.windows_of(
            np.array([vector["phase"]]), vector["windows"], vector["reports"]
        )
        assert chosen[0].tolist() == vector["chosen"]
    for vector in VECTORS["rounding"]:
        means = SignalMinutes.steady(0, 60, np.array([[vector["mean_bpm"]]], float))
        wearer = Observations(1, {HEART_RATE.name: means}, {})
        lower, chance = question.grid.bracket(question.client.observe(wearer)[:, 0])
        assert (lower[0], chance[0]) == (vector["input"], vector["chance_of_next"])
    for vector in VECTORS["sampling"]:
        monkeypatch.setattr(randomness, "bits", lambda *_, draw=vector["draw"]: np.array([draw]))
        assert question.encoding.table.sample(np.array([vector["input"]]))[0] == vector["symbol"]


def test_single_and_packed_records_give_the_same_reports():
    sent = reports(5)
    unpacked = CODEC.unpack([sent[0], b"".join(sent[1:4]), sent[4]])
    assert [row.tobytes() for row in unpacked.rows] == sent
    assert unpacked.records.tolist() == [0, 1, 1, 1, 2]
    assert unpacked.bytes.tolist() == [0, 0, 35, 70, 0]
    assert unpacked.fragments == []


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (reports(1)[0][:20], "truncated"),
        (reports(1)[0][:-1], "truncated"),
        (reports(1, ReportCodec(CODEC.fingerprint, 4))[0], "oversized"),
        (reports(1, ReportCodec(b"otherone", 1))[0], "foreign"),
        (reports(1, ReportCodec(b"otherone", 9))[0], "foreign"),
        (b'{"bpm": 72}', "foreign"),
    ],
    ids=["cut", "cut-by-one", "long", "other-plan", "other-wide-plan", "json"],
)
def test_a_bad_report_in_a_pack_costs_no_other(bad, reason):
    first, second = reports(2)
    unpacked = CODEC.unpack([first + bad + second])
    assert [row.tobytes() for row in unpacked.rows] == [first, second]
    (fragment,) = unpacked.fragments
    assert (fragment.byte, fragment.length, fragment.reason) == (35, len(bad), reason)


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_a_serializers_prefix_is_no_rejection(prefix):
    sent = reports(5)
    values = [prefix + sent[0], prefix + sent[1] + sent[2], prefix + sent[3] + prefix + sent[4]]
    unpacked = CODEC.unpack(values)
    assert [row.tobytes() for row in unpacked.rows] == sent
    assert unpacked.fragments == []
    places = zip(unpacked.records, unpacked.bytes, strict=True)
    assert [values[record][byte : byte + CODEC.size] for record, byte in places] == sent


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_a_bad_report_behind_a_prefix_is_rejected_once_for_what_it_is(prefix):
    good, other = reports(1)[0], reports(1, ReportCodec(b"otherone", 1))[0]
    values = [prefix + good[:-1] + prefix + good, prefix + other + prefix + other, prefix]
    found = [(f.record, f.length, f.reason) for f in CODEC.unpack(values).fragments]
    foreign = [(1, 35, "foreign"), (1, 35, "foreign"), (2, len(prefix), "foreign")]
    assert found == [(0, 34, "truncated"), *foreign]


def test_other_bytes_ahead_of_a_report_are_still_set_aside():
    unpacked = CODEC.unpack([b"12345" + reports(1)[0], bytes(6) + reports(1)[0]])
    assert [fragment.length for fragment in unpacked.fragments] == [5, 6]


def test_empty_and_huge_records_are_set_aside_whole():
    unpacked = CODEC.unpack([b"", reports(1)[0] * 30_000])
    assert [fragment.reason for fragment in unpacked.fragments] == ["truncated", "oversized"]
    assert len(unpacked.rows) == 0


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.lists(st.none() | st.integers(1, 34) | st.binary(max_size=7), max_size=6), max_size=4
    )
)
def test_every_byte_is_a_good_report_or_is_accounted_for(layout):
    """None stands for a good report, a number for one cut to that length."""
    good, values = [], []
    for pieces in layout:
        record = b""
        for piece in pieces:
            (report,) = reports(1)
            good += [report] * (piece is None)
            record += b"?" + piece + b"?" if isinstance(piece, bytes) else report[:piece]
        values.append(record)
    unpacked = CODEC.unpack(values)
    assert sorted(row.tobytes() for row in unpacked.rows) == sorted(good)
    set_aside = sum(fragment.length for fragment in unpacked.fragments)
    assert set_aside + unpacked.rows.size == sum(map(len, values))
