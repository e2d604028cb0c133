"""The API's routes as one FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline

from rarecast.api import (
    admin_routes,
    dataset_routes,
    inference_routes,
    job_routes,
    model_routes,
    scoring_routes,
)
from rarecast.api.openapi import complete_document
from rarecast.api.problems import problem_response
from rarecast.api.validation import HANDLED, in_our_words
from rarecast.service import Service

ROUTES = (dataset_routes, job_routes, model_routes, scoring_routes, inference_routes, admin_routes)


def build_api(service: Service) -> FastAPI:
    app = FastAPIOffline(
        static_url="/docs/files",
        title="rarecast",
        summary="Find rare cases in tables.",
        version=version("rarecast"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(HANDLED, _on_error),
    )
    app.state.service = service
    for module in ROUTES:
        app.include_router(module.router)
    complete_document(app)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    return problem_response(in_our_words(error), request.scope["path"])
