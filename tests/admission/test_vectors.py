"""The test values of RFCs 9292, 9458, 9577 and 9578. rfc_vectors.json names their sources."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_der_public_key

from hushbeat_privacy.admission import bhttp, ohttp
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.reader import Reader
from hushbeat_privacy.admission.tokens import Blinding, Challenge, Token, TokenRequest

RFC = json.loads(Path(__file__).with_name("rfc_vectors.json").read_text())
unhex = bytes.fromhex
KEY = TokenKey.decode(unhex(RFC["rfc9578"]["key"]))


def challenge_of(text):
    reader = Reader(unhex(text)[2:])
    name, context, origin = (reader.take(reader.number(size)) for size in (2, 1, 2))
    challenge = Challenge(name.decode(), context, origin.decode())
    assert challenge.encode().hex() == text
    return challenge


def test_the_key_is_encoded_as_a_library_reads_it():
    encoded = unhex(RFC["rfc9578"]["key"])
    assert TokenKey.of(load_der_public_key(encoded)).encode() == encoded


@pytest.mark.parametrize("vector", RFC["rfc9578"]["vectors"])
def test_issuance(vector):
    challenge = challenge_of(vector["token_challenge"])
    blinding = Blinding(unhex(vector["nonce"]), unhex(vector["salt"]), int(vector["blind"], 16))
    assert Blinding.decode(blinding.encode()) == blinding
    assert blinding.request(KEY, challenge).encode().hex() == vector["token_request"]
    assert TokenRequest.decode(unhex(vector["token_request"])).is_for(KEY)
    token = blinding.finalize(KEY, challenge, unhex(vector["token_response"]))
    assert token.encode().hex() == vector["token"]
    assert Token.from_header(token.header()).is_valid(KEY, challenge)
    assert not token.is_valid(KEY, Challenge("another.example"))


@pytest.mark.parametrize("vector", RFC["rfc9577"]["vectors"])
def test_what_a_token_signs(vector):
    name, context, origin, nonce, key_id, signed = map(unhex, vector.values())
    challenge = Challenge(name.decode(), context, origin.decode())
    assert Token(nonce, challenge.digest, key_id).signed == signed


def test_the_challenge_header():
    vector = RFC["rfc9577"]["header"]
    assert challenge_of(vector["challenge"]).header(KEY) == vector["value"]


def test_oblivious_http():
    vector = {name: unhex(text) for name, text in RFC["rfc9458"].items() if name != "source"}
    key = ohttp.PrivateKey(1, X25519PrivateKey.from_private_bytes(vector["secret_key"]))
    # The example offers a second cipher suite after ours.
    assert vector["key_config"] == key.config.encode()[:-6] + unhex("0008 00010001 00010003")
    assert ohttp.encode_keys([key.config]) == b"\0\x29" + key.config.encode()
    ephemeral = X25519PrivateKey.from_private_bytes(vector["ephemeral_key"])
    sealed, client = ohttp.seal_request(key.config, vector["request"], ephemeral)
    assert sealed == vector["sealed_request"]
    request, gateway = ohttp.open_request([key], sealed)
    assert bhttp.Request.decode(request) == bhttp.Request("GET", "/", authority="example.com")
    answer = vector["sealed_response"]
    assert gateway.seal_response(vector["response"], answer[:16]) == answer
    assert bhttp.Response.decode(client.open_response(answer)) == bhttp.Response(200)


@pytest.mark.parametrize(("name", "spare"), [("known_request", 2), ("indeterminate_request", 12)])
def test_a_binary_request_whole_truncated_and_padded(name, spare):
    message = unhex(RFC["rfc9292"][name])
    agent = "curl/7.16.3 libcurl/7.16.3 OpenSSL/0.9.7l zlib/1.2.3"
    headers = ("user-agent", agent), ("host", "www.example.com"), ("accept-language", "en, mi")
    request = bhttp.Request("GET", "/hello.txt", headers)
    assert request.encode().hex() == RFC["rfc9292"]["known_request"]
    for cut in range(spare + 1):
        assert bhttp.Request.decode(message[: len(message) - cut]) == request
    assert bhttp.Request.decode(bhttp.padded(message, 256)) == request
    for wrong in (message[: -spare - 1], message + b"\0\1"):
        with pytest.raises(ValueError):
            bhttp.Request.decode(wrong)


def test_binary_responses_with_interim_answers_and_trailers():
    response = bhttp.Response.decode(unhex(RFC["rfc9292"]["indeterminate_response"]))
    assert (response.status, len(response.headers), response.header("server")) == (200, 8, "Apache")
    assert response.content == b"Hello World! My content includes a trailing CRLF.\r\n"
    response = bhttp.Response.decode(unhex(RFC["rfc9292"]["known_response"]))
    assert response == bhttp.Response(200, content=b"This content contains CRLF.\r\n")
