"""Finding a replay topic's end-of-log record."""

from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.kafka.access import Layout, Topic
from hushbeat_transport.kafka.fetching import Fetcher
from hushbeat_transport.log import END_OF_TIME_MS


def find_end_of_log(topic: Topic, layout: Layout) -> int | None:
    """Where the span ends, in Unix seconds. An end-of-log record in any partition ends them all.

    A writer sends those only once all else is acknowledged, so this also holds for a writer that
    died while sending them, and for partitions added since.
    """
    for partition, found in topic.offsets(layout.partitions, END_OF_TIME_MS).items():
        fetched = Fetcher(topic).fetch(layout, {partition: found.offset}, 1)[partition]
        for value in fetched.stamped.values:
            if (watermark := WatermarkRecord.decode(value)) and watermark.end_of_log:
                return watermark.time_ms // 1000
    return None
