"""The tables of format 1, exactly as Hushbeat 0.1.0 made them. Never edit a released migration."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "format_1"
down_revision = None

# The database itself refuses to change a node, whoever asks.
_WRITE_ONCE = {
    "sqlite": [
        f"CREATE TRIGGER nodes_no_{action} BEFORE {action} ON nodes "
        "BEGIN SELECT RAISE(ABORT, 'a node is written once'); END"
        for action in ("update", "delete")
    ]
    + [
        # INSERT OR REPLACE would otherwise delete a row without firing a trigger.
        "CREATE TRIGGER nodes_no_replace BEFORE INSERT ON nodes WHEN EXISTS (SELECT 1 FROM nodes "
        "WHERE (question, tier, level, span_start) = "
        "(NEW.question, NEW.tier, NEW.level, NEW.span_start)) "
        "BEGIN SELECT RAISE(ABORT, 'a node is written once'); END"
    ],
    "postgresql": [
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'a node is written once'; END $$",
        "CREATE TRIGGER nodes_write_once BEFORE UPDATE OR DELETE OR TRUNCATE ON nodes "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()",
    ],
}


def upgrade() -> None:
    op.create_table(
        "deployment",
        Column("format", Integer, primary_key=True, autoincrement=False),
        Column("store_id", Text, nullable=False),
        Column("lock_file", Text, nullable=False),
        Column("log_id", Text),
        Column("since", BigInteger),
        Column("stop", BigInteger),
        Column("successor_id", Text),
        Column("inherited_local_epsilon", Double, nullable=False),
        Column("inherited_rho", Double, nullable=False),
    )
    op.create_table(
        "nodes",
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, primary_key=True),
        Column("level", Integer, primary_key=True),
        Column("span_start", BigInteger, primary_key=True),
        Column("sums", LargeBinary, nullable=False),
    )
    op.create_table(
        "progress",
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, primary_key=True),
        Column("next_span", BigInteger, nullable=False),
    )
    op.create_table(
        "gaps",
        Column("question", Integer, primary_key=True),
        Column("tier", Integer, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("stop", BigInteger, nullable=False),
        Column("reason", Text, nullable=False),
    )
    for statement in _WRITE_ONCE[op.get_bind().dialect.name]:
        op.execute(statement)
