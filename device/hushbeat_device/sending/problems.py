"""What is going wrong, for the app to show or log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from hushbeat_core.errors import UserError

_log = logging.getLogger(__name__)


class Problems:
    """The last message on each topic, until that works again. Each new one is logged once."""

    def __init__(self) -> None:
        self.by_topic: dict[str, str] = {}

    def note(self, topic: str, message: str) -> None:
        if self.by_topic.get(topic) != message:
            _log.warning("%s", message)
        self.by_topic[topic] = message

    def clear(self, topic: str) -> None:
        self.by_topic.pop(topic, None)

    @contextmanager
    def watch(self, topic: str) -> Iterator[None]:
        """A `UserError` ends the block and is noted. Without one, the topic is cleared."""
        try:
            yield
        except UserError as error:
            self.note(topic, str(error))
        else:
            self.clear(topic)
