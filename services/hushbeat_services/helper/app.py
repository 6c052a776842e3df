"""The helper's routes. No body is read before the token is checked, and none is echoed."""

import hmac
import logging
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from hushbeat_core.errors import UserError
from hushbeat_pipelines import metrics
from hushbeat_privacy.secure.verification import Verdict
from hushbeat_schemas.v2.helper import PREFIX, HelperState, Mark
from hushbeat_services.helper.helper import Helper, RefusedError, TooEarlyError

_MOST_MARK_BYTES = 1000
_BINARY = "application/octet-stream"
_LOGGER = logging.getLogger(__name__)


def create_app(helper: Helper) -> FastAPI:
    # Prometheus sees no increase in a counter whose first sample is already above zero.
    for reason in ("unapproved-plan", "wrong-token", "too-early", "bad-request"):
        metrics.REFUSALS.labels(reason)
    for verdict in Verdict:
        metrics.VERDICTS.labels(verdict.label)

    def admit_leader(fingerprint: str, authorization: Annotated[str, Header()] = "") -> None:
        if fingerprint != helper.lock.fingerprint:
            metrics.REFUSALS.labels("unapproved-plan").inc()
            raise HTTPException(404, "This plan is not approved here. Send its operator the lock.")
        if not hmac.compare_digest(authorization.encode(), f"Bearer {helper.token}".encode()):
            metrics.REFUSALS.labels("wrong-token").inc()
            raise HTTPException(401, "That is not this plan's leader. Check the key and the lock.")

    plan = APIRouter(prefix=f"{PREFIX}/{{fingerprint}}", dependencies=[Depends(admit_leader)])

    @plan.get("/state")
    def state() -> HelperState:
        return helper.state()

    @plan.post("/verify/{question}")
    async def verify(question: int, request: Request) -> Response:
        body = await _body(request, helper.most_request_bytes(question))
        return Response(await run_in_threadpool(helper.verify, question, body), media_type=_BINARY)

    @plan.post("/mark")
    async def mark(request: Request) -> HelperState:
        try:
            given = Mark.model_validate_json(await _body(request, _MOST_MARK_BYTES))
        except ValueError:
            raise RefusedError("That is not a mark.") from None
        return await run_in_threadpool(helper.mark, given)

    @plan.get("/nodes/{question}/{revision}")
    def nodes(question: int, revision: int, start: int, stop: int) -> Response:
        return Response(helper.nodes((question, revision), start, stop), media_type=_BINARY)

    app = FastAPI(openapi_url=None)
    app.include_router(plan)
    app.add_api_route("/healthz", lambda: {"status": "ok"})
    app.add_exception_handler(UserError, _refusal)
    app.add_exception_handler(RequestValidationError, _refusal)
    return app


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async for part in request.stream():
            body += part
            if len(body) > limit:
                metrics.REFUSALS.labels("bad-request").inc()
                raise HTTPException(413, "The request is too large.")
    except ClientDisconnect:
        raise HTTPException(408, "The request ended early.") from None
    return bytes(body)


def _refusal(_: Request, error: Exception) -> Response:
    if not isinstance(error, RefusedError | RequestValidationError):
        # Its own words name the helper's databases and brokers, which are for its operator alone.
        _LOGGER.warning("%s", error)
        return JSONResponse({"detail": "The helper's store or log cannot be used."}, 503)
    early = isinstance(error, TooEarlyError)
    metrics.REFUSALS.labels("too-early" if early else "bad-request").inc()
    detail = str(error) if isinstance(error, UserError) else "A parameter is missing or wrong."
    return JSONResponse({"detail": detail}, 425 if early else 400)
