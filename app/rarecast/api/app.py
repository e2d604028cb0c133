"""The API's routes as one FastAPI application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.types import Lifespan

from rarecast.api import (
    admin_routes,
    dataset_routes,
    decision_routes,
    inference_routes,
    job_routes,
    model_routes,
    scoring_routes,
)
from rarecast.api.forwarding import route_path
from rarecast.api.openapi import complete_document
from rarecast.api.problems import HANDLED, problem_response
from rarecast.api.whole_request import refuse_dropped_parts
from rarecast.service import Service

ROUTES = (
    dataset_routes,
    job_routes,
    model_routes,
    scoring_routes,
    decision_routes,
    inference_routes,
    admin_routes,
)


def build_api(service: Service, lifespan: Lifespan[FastAPI]) -> FastAPI:
    app = FastAPIOffline(
        static_url="/docs/files",
        title="rarecast",
        summary="Find rare cases in tables.",
        version=version("rarecast"),
        redoc_url=None,
        lifespan=lifespan,
        dependencies=[Depends(refuse_dropped_parts)],
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(HANDLED, _on_error),
    )
    app.state.service = service
    for module in ROUTES:
        app.include_router(module.router)
    complete_document(app)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    return problem_response(error, route_path(request.scope))
