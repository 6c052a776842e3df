"""A Parquet file as a sheet, read a few rows at a time."""

from collections.abc import Iterator

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.containers.arrow import BATCH_ROWS, arrow_errors, arrow_sheet
from hushbeat_device_sim.importers.containers.typed_rows import check_expansion
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Sheet

_INT96 = (
    "Its INT96 timestamps do not say their zone, and count as local. Spark and Hive store them in "
    "UTC: for their files, give --timezone UTC."
)


def recognises(source: Source) -> bool:
    return source.head.startswith(b"PAR1") and not source.head[4:5].isalnum()


def sheets(source: Source) -> Iterator[Sheet]:
    import pyarrow.parquet  # slow to import, and few files need it

    with source.on_disk() as path, path.open("rb") as content:
        with arrow_errors("its Parquet index cannot be read"):
            file = pyarrow.parquet.ParquetFile(
                content, buffer_size=limits.MIB, pre_buffer=False, page_checksum_verification=True
            )
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            unpacked = sum(group.total_byte_size for group in groups)
            check_expansion(unpacked, sum(group.num_rows for group in groups), path.stat().st_size)
            schema = file.schema_arrow
            if any(column.physical_type == "INT96" for column in file.schema):
                source.remarks.append(_INT96)
        batches = (
            batch
            for group in range(len(groups))
            for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False)
        )
        yield arrow_sheet(source, schema, batches)
