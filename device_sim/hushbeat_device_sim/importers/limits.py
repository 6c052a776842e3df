"""How much a file may ask of the readers. `docs/readings.md` states each of these."""

MIB = 1 << 20

# Real exports shrink 10 to 40 times; deflate can reach 1,032.
EXPANSION_RATIO = 200
FREE_EXPANSION_BYTES = 32 * MIB
ARCHIVE_DEPTH = 4
ARCHIVE_MEMBERS = 200_000

# What must be held whole: a line, a tag, a JSON string, a workbook's shared texts.
PIECE_CHARACTERS = 4 * MIB
WORKBOOK_PART_BYTES = 128 * MIB
WORKBOOK_COLUMNS = 1024
JSON_RECORD_VALUES = 1_000_000
NESTING_DEPTH = 100

# A format is recognised by this much of a file, and a table's header by this many rows.
HEAD_BYTES = 128 * 1024
HEAD_ROWS = 200
