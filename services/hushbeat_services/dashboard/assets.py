"""The page's files and Plotly's script, compressed once and revalidated by their hash."""

import gzip
import hashlib
import re
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from starlette.datastructures import Headers
from starlette.responses import Response

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def asset_names() -> list[str]:
    return list(_files())


def asset_response(name: str, request: Headers) -> Response:
    plain, packed, tag = _loaded(name)
    headers = {"etag": tag, "cache-control": "private, no-cache", "vary": "Accept-Encoding"}
    if tag in request.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if compress := "gzip" in request.get("accept-encoding", ""):
        headers["content-encoding"] = "gzip"
    return Response(packed if compress else plain, 200, headers, _TYPES[name.rpartition(".")[2]])


@cache
def _files() -> dict[str, Traversable]:
    own = (files("hushbeat_services.dashboard") / "static").iterdir()
    return {
        **{file.name: file for file in own if file.name.rpartition(".")[2] in _TYPES},
        "plotly.min.js": files("plotly") / "package_data" / "plotly.min.js",
    }


@cache
def _loaded(name: str) -> tuple[bytes, bytes, str]:
    plain = _files()[name].read_bytes()
    if name == "index.html":
        plain = plain.replace(b"</head>", _style_stand_ins() + b"</head>")
    return plain, gzip.compress(plain, 5), f'W/"{hashlib.sha256(plain).hexdigest()[:20]}"'


def _style_stand_ins() -> bytes:
    """Plotly adds inline styles for maps unless their id is taken. The CSP would refuse them."""
    script = _files()["plotly.min.js"].read_bytes()
    ids = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', script)
    return b"".join(b'<template id="%s"></template>' % name for name in ids)
