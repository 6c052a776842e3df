"""The codec of a lock's reports. Every lock format so far has reports of version 1."""

from hushbeat_schemas.v1.report import MAX_RECORD_BYTES, Fragment, ReportCodec, Reports, Unpacked

__all__ = ["MAX_RECORD_BYTES", "Fragment", "ReportCodec", "Reports", "Unpacked"]
