"""Every parser refuses damaged input with `ValueError`, and nothing damaged passes as genuine."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat_privacy.admission import bhttp, ohttp
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.keys import GatewayKey, GatewayPublicKey
from hushbeat_privacy.admission.tokens import Blinding, Challenge, Token, TokenRequest, to_base64
from hushbeat_schemas.v2.announcement import AnnouncedPlan, Announcement
from support.secure import damaged

RFC = json.loads(Path(__file__).with_name("rfc_vectors.json").read_text())
unhex = bytes.fromhex
VECTOR = {name: unhex(text) for name, text in RFC["rfc9578"]["vectors"][0].items()}
KEY = TokenKey.decode(unhex(RFC["rfc9578"]["key"]))
CHALLENGE = Challenge("issuer.example", VECTOR["token_challenge"][19:51], "origin.example")
BLINDING = Blinding(VECTOR["nonce"], VECTOR["salt"], int.from_bytes(VECTOR["blind"]))
TOKEN = Token.decode(VECTOR["token"])
GATEWAY = GatewayKey.generate()
SEALED, EXCHANGE = ohttp.seal_request(GATEWAY.public.ohttp, b"request")
PLAN = AnnouncedPlan(fingerprint="a" * 16, digest="a" * 64, token_keys={0: to_base64(KEY.encode())})
ANNOUNCEMENT = Announcement(issued_at=1, expires_at=2, issuer="[::1]:80", plans=(PLAN,))
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def valid_token(token):
    if not token.is_valid(KEY, CHALLENGE):
        raise ValueError
    return token


AUTHENTICATED = {
    "token": (VECTOR["token"], lambda data: valid_token(Token.decode(data))),
    "header": (
        TOKEN.header().encode(),
        lambda data: valid_token(Token.from_header(data.decode("latin-1"))),
    ),
    "token response": (
        VECTOR["token_response"],
        lambda data: BLINDING.finalize(KEY, CHALLENGE, data),
    ),
    "sealed request": (SEALED, lambda data: ohttp.open_request([GATEWAY.ohttp], data)),
    "sealed response": (EXCHANGE.seal_response(b"response"), EXCHANGE.open_response),
    "announcement": (
        ANNOUNCEMENT.sign([GATEWAY]),
        lambda data: Announcement.verify(data, [GATEWAY.public]),
    ),
}
PLAIN = {
    "key": (KEY.encode(), TokenKey),
    "token request": (VECTOR["token_request"], TokenRequest),
    "blinding": (BLINDING.encode(), Blinding),
    **{
        name: (unhex(text), bhttp.Request if "request" in name else bhttp.Response)
        for name, text in RFC["rfc9292"].items()
        if name != "source"
    },
}


@pytest.mark.parametrize("name", AUTHENTICATED)
def test_damage_never_changes_what_is_accepted(name):
    whole, parse = AUTHENTICATED[name]
    genuine, refused = parse(whole), 0
    for data in damaged(whole, 500):
        try:
            assert parse(data) == genuine
        except ValueError:
            refused += 1
    assert refused > 400


@pytest.mark.parametrize("name", PLAIN)
def test_damaged_messages_are_refused_or_read_consistently(name):
    whole, kind = PLAIN[name]
    refused = 0
    for data in damaged(whole, 1000):
        try:
            message = kind.decode(data)
        except ValueError:
            refused += 1
        else:
            assert kind.decode(message.encode()) == message
    assert 300 < refused < 1000


def test_damaged_gateway_keys_are_refused_or_spelt_as_given():
    for text in damaged(str(GATEWAY.public).encode(), 500):
        key = GatewayPublicKey.parse(text.decode("latin-1"))
        assert key is None or str(key).encode() == text
    for text in damaged(GATEWAY.reveal().encode(), 500):
        key = GatewayKey.parse(text.decode("latin-1"))
        assert key is None or key.reveal().encode() == text


def test_a_damaged_announcement_that_is_signed_all_the_same_is_checked():
    line, refused = ANNOUNCEMENT.sign([]).strip(), 0
    for data in damaged(line, 500):
        signature = to_base64(GATEWAY.signing.sign(b"hushbeat announcement\n" + data))
        try:
            found = Announcement.verify(data + b"\n" + signature.encode(), [GATEWAY.public])
        except ValueError:
            refused += 1
        else:
            assert Announcement.verify(found.sign([GATEWAY]), [GATEWAY.public]) == found
    assert 400 < refused < 500


def test_an_announcement_needs_one_pinned_key_among_its_signers():
    old, new = GatewayKey.generate(), GatewayKey.generate()
    signed = ANNOUNCEMENT.sign([old, new])
    for pinned in ([old], [new], [GATEWAY, new]):
        assert Announcement.verify(signed, [key.public for key in pinned]) == ANNOUNCEMENT
    for unsigned in (signed, ANNOUNCEMENT.sign([])):
        with pytest.raises(ValueError, match="no pinned key"):
            Announcement.verify(unsigned, [GATEWAY.public])
    with pytest.raises(ValueError, match="newer version"):
        Announcement.verify(
            ANNOUNCEMENT.model_copy(update={"version": 2}).sign([old]), [old.public]
        )


@seeded
@given(st.binary(max_size=80))
def test_any_bytes_raise_nothing_but_value_errors(data):
    for _, kind in PLAIN.values():
        with suppress(ValueError):
            kind.decode(data)
    for _, parse in AUTHENTICATED.values():
        with pytest.raises(ValueError):
            parse(data)


@seeded
@given(
    st.lists(st.tuples(st.text("ab-", min_size=1), st.text("x=\xe9")), max_size=4),
    st.sampled_from([0, 1, 63, 64, 16_383, 16_384]),
    st.integers(200, 599),
)
def test_messages_are_read_as_written(headers, size, status):
    fields = tuple(headers), b"\0\1" * (size // 2) + b"\0" * (size % 2)
    for message in (bhttp.Request("POST", "/reports", *fields), bhttp.Response(status, *fields)):
        assert type(message).decode(bhttp.padded(message.encode(), 256)) == message


@pytest.mark.parametrize(
    "data",
    [
        b"\0" + b"\xff" * 8,
        bhttp.Request("GET", "/", (("a", "b"),) * 101).encode(),
        bhttp.Request("GET", "/", (("a", "b\r\nc: d"),)).encode(),
        bhttp.Request("GET", "/", ((":path", "/"),)).encode(),
        bhttp.Request("GET", "/", (("", "b"),)).encode(),
        bhttp.Request("GET", "/a b").encode(),
        bhttp.Response(200).encode(),
    ],
)
def test_requests_that_http_forbids(data):
    with pytest.raises(ValueError):
        bhttp.Request.decode(data)


def test_the_spellings_of_the_header():
    text = to_base64(TOKEN.encode())
    for good in (f"privatetoken TOKEN={text}", f'PrivateToken a="x,\\"token=y", token = "{text}"'):
        assert Token.from_header(good) == TOKEN
    for bad in (
        f"Bearer token={text}",
        f"PrivateToken token={text}, token={text}",
        f'PrivateToken a="token={text}"',
        f"PrivateToken token={text} x",
        "PrivateToken " + "a=b," * 100_000,
    ):
        with pytest.raises(ValueError):
            Token.from_header(bad)


def test_keys_that_share_a_number_are_both_tried():
    other = replace(GatewayKey.generate().ohttp, key_id=GATEWAY.ohttp.key_id)
    assert ohttp.open_request([other, GATEWAY.ohttp], SEALED)[0] == b"request"
    with pytest.raises(ohttp.UnknownKeyError):
        ohttp.open_request([replace(other, key_id=other.key_id ^ 1)], SEALED)
    with pytest.raises(ValueError):  # a point of small order
        ohttp.open_request([GATEWAY.ohttp], SEALED[:7] + bytes(32) + SEALED[39:])


def test_a_modulus_with_a_small_factor_cannot_show_through_the_blind():
    weak, refused = TokenKey(3 * ((1 << 2046) + 1)), 0
    for salt in range(20):
        try:
            assert int.from_bytes(weak.blind(b"", bytes([salt]) * 48, weak.draw_blind())) % 3
        except ValueError:
            refused += 1
    assert 0 < refused < 20
