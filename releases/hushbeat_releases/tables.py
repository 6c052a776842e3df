"""The store's tables in each format, as queries see them. The migrations make them.

A released format never changes: a new layout is a new entry in `LAYOUTS`, with a migration that
raises `deployment.format`. Times are Unix seconds; none is an offset in the log or a time of
writing. Format 1 stores the revision in a column named `tier`.
"""

from dataclasses import dataclass

from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, MetaData, Table, Text


@dataclass(frozen=True)
class Layout:
    deployment: Table  # in every format it has this name, and the columns `format` and `store_id`
    nodes: Table
    progress: Table
    gaps: Table


_metadata_1 = MetaData()
FORMAT_1 = Layout(
    deployment=Table(
        "deployment",
        _metadata_1,
        Column("format", Integer, primary_key=True, autoincrement=False),
        Column("store_id", Text, nullable=False),
        Column("lock_file", Text, nullable=False),
        Column("log_id", Text),
        Column("since", BigInteger),
        Column("stop", BigInteger),
        Column("successor_id", Text),
        Column("inherited_local_epsilon", Double, nullable=False),
        Column("inherited_rho", Double, nullable=False),
    ),
    nodes=Table(
        "nodes",
        _metadata_1,
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, key="revision", primary_key=True),
        Column("level", Integer, primary_key=True),
        Column("span_start", BigInteger, primary_key=True),  # of the last span that the node sums
        Column("sums", LargeBinary, nullable=False),  # little-endian int64, cohorts by features
    ),
    progress=Table(
        "progress",
        _metadata_1,
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, key="revision", primary_key=True),
        Column("next_span", BigInteger, nullable=False),
    ),
    gaps=Table(
        "gaps",
        _metadata_1,
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, key="revision", primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("stop", BigInteger, nullable=False),
        Column("reason", Text, nullable=False),
    ),
)

LAYOUTS = {1: FORMAT_1}
