"""From a plain function of a station and a request to a route."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route

from station.monitor.watched import Watched

T = TypeVar("T")

MAX_REQUEST_BYTES = 4 << 20
MAX_UPLOAD_BYTES = 512 << 20


@dataclass(frozen=True)
class Call:
    """`values` holds those of the path and of the query. `actor` is set on requests that needed the password."""

    station: Watched
    values: dict[str, Any]
    body: bytes
    actor: str

    def value(self, name: str, kind: Any = str) -> Any:
        return msgspec.convert(self.values.get(name, ""), kind, strict=False)

    def json(self, kind: type[T]) -> T:
        return msgspec.json.decode(self.body, type=kind)


def route(method: str, path: str, handler: Callable[[Call], Any], max_bytes: int = MAX_REQUEST_BYTES) -> Route:
    """A handler that is not a coroutine runs in a thread. What it returns goes out as JSON, unless it is a Response."""

    async def endpoint(request: Request) -> Response:
        values = {**request.query_params, **request.path_params}
        call = Call(station_of(request), values, await request.body(), request.scope.get("user", ""))
        answer = await (handler(call) if inspect.iscoroutinefunction(handler) else asyncio.to_thread(handler, call))
        return answer if isinstance(answer, Response) else json_response(answer)

    return Route(path, endpoint, methods=[method], max_body_size=max_bytes)


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def station_of(connection: HTTPConnection) -> Watched:
    stations: list[Watched] = connection.app.state.stations
    if connection.path_params["station"] >= len(stations):
        raise HTTPException(404, "There is no such station.")
    return stations[int(connection.path_params["station"])]
