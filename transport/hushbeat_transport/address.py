"""From what a user types as LOG to a folder or a Kafka topic."""

import re
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_transport.folder.log import FolderLog
from hushbeat_transport.log import Log

DEFAULT_TOPIC = "hushbeat-reports"
_FORMS = "Give kafka://host:port[,host:port][/topic] or a folder."
_SERVER = re.compile(r"(?:[A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")
# Kafka allows 249 characters, and the dead letters' topic adds 9.
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,240}")


def open_log(address: str, kafka_config: Path | None = None, *, expires: bool = False) -> Log:
    """The log at `address`. Nothing is created or contacted yet.

    With `expires`, a replay topic has a live one's retention, since it is written as time passes.
    """
    if "://" not in address:
        return _open_folder(address)
    servers, topic = kafka_servers_and_topic(address, DEFAULT_TOPIC)

    from hushbeat_transport.kafka.log import KafkaLog

    return KafkaLog(servers, topic, kafka_config, expires=expires)


def kafka_servers_and_topic(address: str, default_topic: str) -> tuple[tuple[str, ...], str]:
    scheme, _, rest = address.partition("://")
    # None of these messages repeats the address, which may hold a password.
    if scheme.lower() != "kafka":
        named = f"{scheme}://" if scheme.isalnum() else "such an"
        raise UserError(f"A log cannot be at {named} address. {_FORMS}")
    if "@" in rest or "?" in rest:
        raise UserError(
            "A Kafka address takes no credentials or options, since addresses are shown and "
            "logged. Put them in a file and pass it with --kafka-config."
        )
    hosts, _, topic = rest.partition("/")
    servers = tuple(hosts.split(","))
    for server in servers:
        match = _SERVER.fullmatch(server)
        if not match or not 0 < int(match[1]) < 65536:
            raise UserError(f"The Kafka address lacks a valid host and port. {_FORMS}")
    topic = topic.removesuffix("/") or default_topic
    if not _TOPIC.fullmatch(topic):
        raise UserError(
            "The Kafka address has an invalid topic. Use up to 240 letters, digits, dots, "
            "hyphens and underscores."
        )
    return servers, topic


def _open_folder(address: str) -> Log:
    if not address.strip() or "\0" in address:
        raise UserError(f"The log's address is empty or not a path. {_FORMS}")
    looks_remote = re.fullmatch(r"kafka:.*|[\w.-]+:[0-9]{2,5}([,/].*)?", address)
    if looks_remote and not Path(address).is_dir():
        raise UserError(f"The log's address looks like a broker's, but lacks kafka://. {_FORMS}")
    return FolderLog(Path(address).expanduser())
