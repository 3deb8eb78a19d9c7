"""The web application: its routes, behind the guard."""

from pathlib import Path
from typing import Annotated

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from station.errors import StationError
from station.monitor.api import drafts, history, line, models, training
from station.monitor.api.routing import MAX_UPLOAD_BYTES, json_response
from station.monitor.guard import SESSION_PATH, Guard, bearer_token
from station.monitor.sessions import VIEW_ONLY, Sessions
from station.monitor.watched import Watched
from station.records.text import printable

BAD_REQUESTS = (StationError, msgspec.DecodeError, UnicodeError, OverflowError, ClientDisconnect)
STATION_ROUTES = [*line.ROUTES, *history.ROUTES, *models.ROUTES, *drafts.ROUTES, *training.ROUTES]


class SignIn(msgspec.Struct, frozen=True):
    password: str
    name: Annotated[str, msgspec.Meta(max_length=60)] = ""


def make_app(stations: list[Watched], registry: CollectorRegistry) -> ASGIApp:
    """The first station's settings and password are the monitor's."""
    config = stations[0].config
    sessions = Sessions(config.history.path)

    def describe(request: Request) -> Response:
        about = {"stations": [each.config.name for each in stations], "max_upload_mb": MAX_UPLOAD_BYTES >> 20}
        return json_response(about | {"view_only_reason": VIEW_ONLY if sessions.view_only else None})

    async def sign_in(request: Request) -> Response:
        form = msgspec.json.decode(await request.body(), type=SignIn)
        who = f"{printable(form.name).strip() or 'maintenance'} (monitor, {request.client and request.client.host})"
        return json_response(await sessions.sign_in(who, form.password))

    def sign_out(request: Request) -> Response:
        sessions.sign_out(bearer_token(request.headers))
        return json_response(None)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app = Starlette(
        routes=[
            Route("/api/monitor", describe),
            Route(SESSION_PATH, sign_in, methods=["POST"], max_body_size=4096),
            Route(SESSION_PATH, sign_out, methods=["DELETE"]),
            Route("/metrics", metrics),
            Mount("/api/stations/{station:int}", routes=STATION_ROUTES),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "web", html=True)),
        ],
        exception_handlers=dict.fromkeys(BAD_REQUESTS, _refuse),
    )
    app.state.stations = stations
    return Guard(app, (config.monitor.host, *config.monitor.names), sessions)


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(error), 400)
