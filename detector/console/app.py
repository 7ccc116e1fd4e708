"""The hub's API as one application, and how it words a refusal."""

from http import HTTPStatus

import orjson
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from detector import __version__
from detector.console.api import activity, allowlist, hosts, incidents, labels, models, overview, receivers, review
from detector.console.backend import Backend
from detector.incidents.store import UnknownIncidentError
from detector.learning.labels import UnknownSessionError
from producers.errors import DetectorError, InputError

_PROBLEM = {"description": 'Refused. The body is {"detail": "the cause"}.'}


def create_app(backend: Backend) -> FastAPI:
    """It trusts its callers, so serve it only behind a `Front`."""
    app = FastAPI(
        title="detector",
        version=__version__,
        docs_url=None,  # both of these pages load their scripts from the Internet
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(_require_storable_json)],
        responses={"4XX": _PROBLEM},
    )
    for page in (overview, review, labels, incidents, allowlist, receivers, hosts, activity, models):
        app.include_router(page.router(backend), prefix="/api")

    @app.exception_handler(DetectorError)
    async def refuse(_: Request, error: DetectorError) -> JSONResponse:
        status = HTTPStatus.UNPROCESSABLE_ENTITY if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
        unknown = isinstance(error, UnknownSessionError | UnknownIncidentError)
        return JSONResponse({"detail": str(error)}, HTTPStatus.NOT_FOUND if unknown else status)

    @app.exception_handler(RequestValidationError)
    async def refuse_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return await refuse(request, InputError(f"{' '.join(map(str, first['loc']))}: {first['msg']}"))

    return app


async def _require_storable_json(request: Request) -> None:
    """Python's own parser lets through half characters and numbers of any size, which no store can hold."""
    if await request.body():
        if "json" not in request.headers.get("content-type", ""):
            raise InputError("send the body with Content-Type: application/json")
        try:
            orjson.dumps(await request.json())
        except (TypeError, ValueError) as error:
            raise InputError(f"the body is not valid JSON: {error}") from None
