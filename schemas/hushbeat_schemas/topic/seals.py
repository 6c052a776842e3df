"""Whether a replay topic is sealed."""

from hushbeat_schemas.log import END_OF_TIME_MS
from hushbeat_schemas.marks import decode_mark
from hushbeat_schemas.topic.batches import parse_batches
from hushbeat_schemas.topic.client import Layout, TopicClient


def find_seal(client: TopicClient, layout: Layout) -> int | None:
    """Where the span ends. A seal in any partition seals them all.

    A writer seals only once all else is acknowledged, so this also holds for a writer that died
    while sealing, and for partitions added since.
    """
    for partition, found in client.offsets(layout, layout.partitions, END_OF_TIME_MS).items():
        data = client.fetch(layout, {partition: found.offset}, 1)[partition].data or b""
        for value in parse_batches(data, partition, found.offset, live=False).stamped.values:
            if (mark := decode_mark(value)) and mark.seal:
                return mark.time_ms // 1000
    return None
