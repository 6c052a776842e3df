"""The most that the importers accept from a file. `docs/readings.md` states each of these."""

MIB = 1 << 20

# Real exports shrink 10 to 40 times; deflate can reach 1,032.
EXPANSION_RATIO = 200
FREE_EXPANSION_BYTES = 32 * MIB
ROW_BYTES = 16  # what a Parquet or Avro row counts as, since it may be packed into no bytes at all
ARCHIVE_DEPTH = 4
ARCHIVE_MEMBERS = 200_000

# What must be held whole: a line, a tag, a JSON string, a workbook's shared texts, a block of rows.
PIECE_CHARACTERS = 4 * MIB
WORKBOOK_PART_BYTES = 128 * MIB
TABLE_COLUMNS = 1024
BLOCK_BYTES = 64 * MIB
JSON_RECORD_VALUES = 1_000_000
NESTING_DEPTH = 100

# A format is recognised by this much of a file, and a table's header by this many rows.
HEAD_BYTES = 128 * 1024
HEAD_ROWS = 200
