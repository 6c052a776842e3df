"""The relay's one route. It reads a request's body, and neither its address nor its headers."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from hushbeat_schemas.reports import ReportCodec

from .packer import Packer

BODY_SECONDS = 10


def make_app(packers: Mapping[ReportCodec, Packer]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    largest = max(codec.size for codec in packers)

    async def take(request: Request) -> HTTPStatus:
        body = b""
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for part in request.stream():
                    body += part
                    if len(body) > largest:
                        return HTTPStatus.UNPROCESSABLE_ENTITY
        except (TimeoutError, ClientDisconnect):
            return HTTPStatus.REQUEST_TIMEOUT
        for codec, packer in packers.items():
            if len(body) == codec.size and len(codec.unpack([body]).rows):
                stored = await packer.store(body)
                return HTTPStatus.NO_CONTENT if stored else HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.UNPROCESSABLE_ENTITY

    @app.post("/reports")
    async def report(request: Request) -> Response:
        # Reports that shared a connection would be known to share a device.
        return Response(status_code=await take(request), headers={"Connection": "close"})

    return app
