"""What the API's routes share: the token check, the reading of a body, and the form of a refusal."""

import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from agents.errors import DomainError
from agents.secrets import Secrets
from approvals.arguments import exact_json
from bot.http.api.bodies import Problem
from bot.http.api.callers import Caller, Callers
from bot.http.server import BadBody, read_body
from storage.errors import DatabaseUnavailable

LARGEST_BODY = 1_000_000
KEY = r"[ -~]{1,255}"

Serve = Callable[[Caller, web.Request], Awaitable[web.Response]]
_Body = TypeVar("_Body", bound=BaseModel)


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, detail: str, headers: dict[str, str] | None = None) -> None:
        self.response = respond(Problem(detail=detail), status, headers)


def for_callers(callers: Callers, secrets: Secrets, serve: Serve) -> Handler:
    """A handler that serves only those who hold a token, and answers a `Refusal` or a `DomainError` in JSON."""

    async def handle(request: web.Request) -> web.Response:
        try:
            if not (caller := callers.with_token(request.headers.get(hdrs.AUTHORIZATION, ""))):
                detail = "Send a caller's token as `Authorization: Bearer TOKEN`."
                raise Refusal(HTTPStatus.UNAUTHORIZED, detail, {"WWW-Authenticate": "Bearer"})
            return await serve(caller, request)
        except Refusal as refusal:
            return refusal.response
        except BadBody as error:
            return Refusal(error.status, str(error)).response
        except DomainError as error:
            return Refusal(HTTPStatus.BAD_REQUEST, secrets.mask(str(error))).response
        except DatabaseUnavailable:
            detail = "The database is unavailable. Send the request again, with the same Idempotency-Key."
            return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, detail).response

    return handle


def idempotency_key(request: web.Request) -> str | None:
    if (key := request.headers.get("Idempotency-Key")) is not None and not re.fullmatch(KEY, key):
        raise DomainError("Idempotency-Key: expected 1 to 255 printable ASCII characters.")
    return key


async def read(request: web.Request, shape: type[_Body]) -> _Body:
    raw = await read_body(request, LARGEST_BODY)
    try:
        body = shape.model_validate_json(raw)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()[:5]]
        raise DomainError("; ".join(problem[:300] for problem in problems)) from None
    if loss := exact_json.loss(raw):
        raise DomainError(loss)
    return body


def respond(body: BaseModel, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None) -> web.Response:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return web.json_response(body.model_dump(mode="json"), status=status, headers=headers)
