"""The web application: the page, the API and the health check, behind the guard."""

import logging
from functools import lru_cache

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from hushbeat_core.errors import UserError
from hushbeat_releases.chain import Chain
from hushbeat_releases.store import Store
from hushbeat_services.dashboard.access import Access, Guard
from hushbeat_services.dashboard.api import api_router
from hushbeat_services.dashboard.assets import asset_names, asset_response
from hushbeat_services.dashboard.limits import ReadTooLargeError
from hushbeat_services.dashboard.models import models_router
from hushbeat_services.dashboard.source import Follower, Simulated

_LOGGER = logging.getLogger(__name__)


def create_app(
    store: Store | Chain,
    access: Access,
    simulated: Simulated | None = None,
    *,
    from_demo: bool = False,
) -> FastAPI:
    """`from_demo` is for a store that a demo wrote, which is never live whatever its times say."""
    app = FastAPI(
        title="Hushbeat",
        summary="Released statistics of a fleet of wearables. Read-only; reading costs no privacy.",
        version="1",
        docs_url=None,  # both of FastAPI's documentation pages load from a CDN
        redoc_url=None,
    )
    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(Guard, access=access)
    follower = Follower(Chain.of(store), simulated)
    app.include_router(models_router(follower, access))
    app.include_router(api_router(follower, from_demo))

    @app.exception_handler(ReadTooLargeError)
    def too_large(_: Request, error: ReadTooLargeError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(UserError)
    def store_failed(_: Request, error: UserError) -> Response:
        # The message names the store's address, so only the operator gets it.
        _warn(str(error))
        return JSONResponse({"detail": "The store cannot be read. The server's log says why."}, 503)

    @app.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
    @app.get("/healthz", responses={503: {"description": "The store cannot be read."}})
    def get_health() -> dict[str, str]:
        """200 whenever the store is readable, however old its releases. Needs no token."""
        follower.current().whole.progress()
        return {"status": "ok"}

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def get_page(request: Request) -> Response:
        return asset_response("index.html", request.headers)

    @app.get("/static/{name}", include_in_schema=False)
    def get_asset(name: str, request: Request) -> Response:
        if name not in asset_names():
            raise HTTPException(404)
        return asset_response(name, request.headers)

    return app


@lru_cache(maxsize=1)  # every open page asks each second, and would repeat it
def _warn(message: str) -> None:
    _LOGGER.warning("%s", message)
