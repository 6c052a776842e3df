"""Whether a replay topic is sealed."""

from hushbeat_transport.kafka.access import Layout, Topic
from hushbeat_transport.kafka.fetching import Fetcher
from hushbeat_transport.log import END_OF_TIME_MS
from hushbeat_transport.watermarks import decode_mark


def find_seal(topic: Topic, layout: Layout) -> int | None:
    """Where the span ends. A seal in any partition seals them all.

    A writer seals only once all else is acknowledged, so this also holds for a writer that died
    while sealing, and for partitions added since.
    """
    for partition, found in topic.offsets(layout.partitions, END_OF_TIME_MS).items():
        fetched = Fetcher(topic).fetch(layout, {partition: found.offset}, 1)[partition]
        for value in fetched.stamped.values:
            if (mark := decode_mark(value)) and mark.seal:
                return mark.time_ms // 1000
    return None
