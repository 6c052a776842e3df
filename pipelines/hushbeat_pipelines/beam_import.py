"""Importing Beam without its warning of a BigQuery library, which Hushbeat never uses."""

import importlib
import logging


def import_beam() -> None:
    def is_of_interest(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("apitools not found")

    root = logging.getLogger()
    root.addFilter(is_of_interest)
    try:
        importlib.import_module("apache_beam")
    finally:
        root.removeFilter(is_of_interest)
