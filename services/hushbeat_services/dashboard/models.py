"""Each round's model: the route that devices poll, and the weights that the page shows."""

from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel

from hushbeat_releases.models import model_names
from hushbeat_releases.progress import Progress
from hushbeat_releases.weights import model_reader
from hushbeat_schemas.models import Model
from hushbeat_services.dashboard.access import MODELS_PATH, Access
from hushbeat_services.dashboard.source import Follower, Source

# A cache may keep a model for a quarter of a round, and for no longer than this.
_MOST_SECONDS_CACHED = 60
_EARLIER_ROUNDS_KEPT = 256


class CurrentModel(BaseModel):
    round: int
    end: int | None  # of that round, on the plan's clock. Round 0 has none
    weights: dict[str, float]  # by the name of the feature, or of the hidden unit and the feature


def current_models(source: Source, progress: Progress) -> dict[str, CurrentModel]:
    """By the question's name."""
    models, begun = {}, progress.since or 0
    for question in source.lock.questions:
        if learner := question.collector.learner:
            model = _newest(source, question.name)[0]
            names = [one.label or one.name for one in learner.statistics]
            models[question.name] = CurrentModel(
                round=model.round,
                end=begun + model.round * source.time.window if model.round else None,
                weights=dict(zip(names, model.weights, strict=True)),
            )
    return models


def models_router(follower: Follower, access: Access) -> APIRouter:
    """An answer has no validator, since a device that sent one back could be known by it."""
    router = APIRouter(prefix=MODELS_PATH.rstrip("/"))
    caches = "private" if access.needs_token(MODELS_PATH) else "public"

    @lru_cache(_EARLIER_ROUNDS_KEPT)
    def settled(source: Source, name: str, number: int) -> str:
        model = model_reader(source.chain.newest, name).at(number)
        assert model is not None
        return model.text

    @router.api_route("/{name}", methods=["HEAD"], include_in_schema=False)
    @router.get(
        "/{name}", response_model=Model, responses={404: {"description": "No such model or round."}}
    )
    def get_model(
        source: Annotated[Source, Depends(follower.current)],
        name: str,
        number: Annotated[
            int | None, Query(alias="round", ge=0, description="By default, the newest.")
        ] = None,
    ) -> Response:
        """A round's model under the plan in force: the same bytes for everyone."""
        if name not in (names := model_names(source.lock)):
            remedy = f"Ask for one of {', '.join(names)}." if names else "It trains none."
            raise HTTPException(404, f"The plan has no such model. {remedy}")
        newest, text = _newest(source, name)
        if number is not None:
            if number > newest.round:
                raise HTTPException(404, f"The newest round is {newest.round}. Ask again later.")
            text = settled(source, name, number)
        # Even an old round is not kept for long: a successor plan counts from 0 again.
        seconds = min(max(source.time.window // 4, 1), _MOST_SECONDS_CACHED)
        headers = {"cache-control": f"{caches}, max-age={seconds}"}
        return Response(text, 200, headers, "application/json")

    return router


def _newest(source: Source, name: str) -> tuple[Model, str]:
    """With its text. Both are made once a release, however many devices ask."""

    def read() -> tuple[Model, str]:
        model = model_reader(source.chain.newest, name).newest()
        return model, model.text

    return source.once((Model, name, source.version(source.progress())), read)
