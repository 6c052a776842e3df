"""TLS and SASL settings, in the spellings of the Java client, librdkafka and kafka-python."""

import difflib
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import javaproperties

from hushbeat_core.errors import UserError
from hushbeat_transport.kafka.config_file import read_pairs

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
_SPELLINGS = {
    "security.protocol": (),
    "client.id": (),
    "sasl.mechanism": ("sasl.mechanisms",),
    "sasl.jaas.config": (),
    "sasl.username": ("sasl.plain.username",),
    "sasl.password": ("sasl.plain.password",),
    "ssl.ca.location": ("ssl.truststore.location", "ssl.cafile"),
    "ssl.ca.pem": ("ssl.truststore.certificates",),
    "ssl.certificate.location": ("ssl.keystore.location", "ssl.certfile"),
    "ssl.key.location": ("ssl.keyfile",),
    "ssl.key.password": ("ssl.password",),
    "ssl.truststore.type": (),
    "ssl.keystore.type": (),
    "ssl.endpoint.identification.algorithm": ("ssl.check.hostname",),
    # Common in the files that providers hand out, and without effect here.
    "": (
        "acks",
        "bootstrap.servers",
        "client.dns.lookup",
        "group.id",
        "request.timeout.ms",
        "session.timeout.ms",
        "ssl.keystore.password",
        "ssl.truststore.password",
    ),
}
_NAMES = {key: name for name, others in _SPELLINGS.items() for key in (name, *others) if key}
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))""")
_TO_PEM = "Java's JKS and PKCS12 stores are not read: export them with keytool or openssl."


@dataclass(frozen=True)
class Login:
    mechanism: str
    username: str = field(repr=False)
    password: str = field(repr=False)


@dataclass(frozen=True)
class Security:
    client_id: str = "hushbeat"
    tls: ssl.SSLContext | None = None
    login: Login | None = None


def load_security(path: Path | None) -> Security:
    if path is None:
        return Security()
    settings = _named_settings(path)
    protocol = settings.get("security.protocol", "PLAINTEXT").upper()
    if protocol not in _PROTOCOLS:
        raise UserError(f"{path}: security.protocol must be one of {', '.join(_PROTOCOLS)}.")
    for family in ("sasl", "ssl"):
        # Going on would send in the clear what the user meant to protect.
        if family.upper() not in protocol and any(key.startswith(family) for key in settings):
            raise UserError(
                f"{path} has {family} settings that its security.protocol would not use. "
                "Set security.protocol to SASL_SSL, SSL or SASL_PLAINTEXT, or remove them."
            )
    return Security(
        settings.get("client.id", Security.client_id),
        _tls(path, settings) if "SSL" in protocol else None,
        _login(path, settings) if "SASL" in protocol else None,
    )


def _named_settings(path: Path) -> dict[str, str]:
    settings = {}
    for number, (key, value) in enumerate(read_pairs(path), 1):
        dotted = re.sub(r"[_-]", ".", key.lower())
        if dotted not in _NAMES:
            # A stray password reads as a key, so name only what is shaped like a setting.
            shaped = value and re.fullmatch(r"[a-z]+(\.[a-z]+){1,6}", dotted)
            nearest = difflib.get_close_matches(dotted[:100], _NAMES, n=1, cutoff=0)[0]
            raise UserError(
                f"{path}: {key if shaped else f'entry {number}'} is not a setting that Hushbeat "
                f"reads. The nearest is {nearest}; correct it or remove it."
            )
        settings[_NAMES[dotted]] = value
    return settings


def _login(path: Path, settings: dict[str, str]) -> Login:
    mechanism = settings.get("sasl.mechanism", "").upper()
    if mechanism not in _MECHANISMS:
        raise UserError(f"{path}: sasl.mechanism must be one of {', '.join(_MECHANISMS)}.")
    options = _JAAS_OPTION.findall(settings.get("sasl.jaas.config", ""))
    try:
        jaas = {name: javaproperties.unescape("".join(texts)) for name, *texts in options}
    except ValueError:  # its text quotes the password
        raise UserError(
            f"{path}: sasl.jaas.config holds a backslash that is no escape. Double it, or give "
            "sasl.username and sasl.password, which are taken as written."
        ) from None
    username = settings.get("sasl.username") or jaas.get("username")
    password = settings.get("sasl.password") or jaas.get("password")
    if not username or not password:
        raise UserError(
            f"{path} lacks a user name or a password. Set sasl.username and sasl.password, "
            "or sasl.jaas.config."
        )
    return Login(mechanism, username, password)


def _tls(path: Path, settings: dict[str, str]) -> ssl.SSLContext:
    def file(name: str) -> Path | None:
        if not settings.get(name):
            return None
        given = Path(settings[name]).expanduser()
        return path.parent / given if (path.parent / given).exists() else given

    for name in ("ssl.truststore.type", "ssl.keystore.type"):
        if settings.get(name, "PEM").upper() != "PEM":
            raise UserError(f"{path}: {name} must be PEM. {_TO_PEM}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    check = settings.get("ssl.endpoint.identification.algorithm", "https")
    context.check_hostname = check.lower() not in ("", "none", "false")
    what = "the CA certificate (ssl.ca.location, or the truststore)"
    try:
        if settings.get("ssl.ca.location") or settings.get("ssl.ca.pem"):
            authority = file("ssl.ca.location")
            context.load_verify_locations(authority, cadata=_pem_lines(settings.get("ssl.ca.pem")))
        else:
            context.load_default_certs()
        what = "the client's certificate and key (or the keystore) with ssl.key.password"
        if certificate := file("ssl.certificate.location"):
            # Without a password OpenSSL would prompt on the terminal.
            password = settings.get("ssl.key.password", "")
            context.load_cert_chain(certificate, file("ssl.key.location"), password)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise UserError(
            f"{path}: cannot load {what}. Give a readable PEM file. {_TO_PEM}"
        ) from None
    return context


def _pem_lines(text: str | None) -> str | None:
    """Restore the line breaks that a certificate loses when written across continued lines."""
    return re.sub(r"\s*(-----[A-Z ]+-----)\s*", r"\n\1\n", text) if text else None
