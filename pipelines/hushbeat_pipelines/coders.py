"""Coders for the large elements.

Beam samples the size of elements on every edge of a pipeline, and by default encodes them to find
it. For batches of reports that would cost more than the job's own work.
"""

import pickle
from typing import Any

from apache_beam import coders

from hushbeat_pipelines.elements import LogChunk, ReportBatch


class SizedCoder(coders.Coder):
    """Pickles an element that knows its own `nbytes`."""

    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        return int(value.nbytes)


for _element in (LogChunk, ReportBatch):
    coders.registry.register_coder(_element, SizedCoder)
