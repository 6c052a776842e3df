"""kafka-python's errors in a user's words. Their own text may quote a request, so none is shown."""

import ssl

from kafka import errors

from hushbeat_core.errors import UserError

_SASL_NOT_OFFERED = (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)
_MAY_PASS = (
    errors.RetriableError,
    errors.KafkaProtocolError,
    errors.BrokerNotAvailableError,
    errors.CorruptRecordError,
    errors.UnknownBrokerIdError,
    errors.UnknownError,
)
_CAUSES = {  # by what the library's text holds
    "ECONNREFUSED": "connection refused",
    "UNREACH": "there is no route to it",
    "DNS": "its name is not known",
    "timed out": "timed out",
    "Invalid frame": "its answer is not Kafka's, or it expects TLS",
    "disconnected": "it hung up, as it does if it expects TLS or SASL",
    "reset by peer": "it hung up, as it does if it expects TLS or SASL",
}


class TransientError(Exception):
    """A failure that is worth a retry. Its text is the cause."""


def explain(error: Exception, topic: str, right: str, detail: str | None = None) -> Exception:
    """What to raise for `error`, met while using the ACL operation `right`."""
    if refused := refused_login(error):
        return refused
    if isinstance(error, errors.AuthorizationError):
        return UserError(
            f"Kafka denies this user the right {right} on the topic {topic}. Grant it "
            "with kafka-acls.sh, or name another user in --kafka-config."
        )
    if isinstance(error, (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)):
        return UserError(
            f"A record is too large for the topic {topic}. Pack fewer reports in each, or "
            "raise the topic's max.message.bytes."
        )
    if isinstance(error, _MAY_PASS):
        return TransientError(": ".join([*getattr(error, "__notes__", [])[:1], _cause(error)]))
    return UserError(
        f"Kafka refused a {right} on the topic {topic}: {detail or _name(error)}. Check the "
        "topic's settings and the broker's log, and that it runs Kafka 3.6 or later."
    )


def refused_login(error: Exception) -> UserError | None:
    """A failure to connect that only a change of settings can mend."""
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return UserError(
            "Kafka's TLS certificate is not trusted: "
            f"{error.__context__.verify_message.rstrip('.')}. Name its CA with ssl.ca.location "
            "in --kafka-config, and use a host name that the certificate lists."
        )
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return UserError(
            "Authentication failed at Kafka. Check the user name, the password and "
            "sasl.mechanism in --kafka-config."
        )
    if isinstance(error, _SASL_NOT_OFFERED):
        return UserError(
            "Kafka does not offer this SASL mechanism. Set sasl.mechanism in --kafka-config to one "
            "of the listener's sasl.enabled.mechanisms, or correct security.protocol."
        )
    return None


def _cause(error: Exception) -> str:
    for inner in (error.__context__, *error.args):
        if isinstance(inner, ssl.SSLError):
            return f"TLS failed ({inner.reason}); it may lack TLS, or want a client certificate"
    if isinstance(error, errors.KafkaTimeoutError):
        return "timed out"
    return next((cause for sign, cause in _CAUSES.items() if sign in str(error)), _name(error))


def _name(error: Exception) -> str:
    return getattr(error, "message", None) or type(error).__name__
