"""Results and failures as HTTP replies, in cq's shapes."""

from collections.abc import Sequence
from typing import TypedDict

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from cqnode.schema import errors

CREDENTIAL_HEADER = "Cqnode-Credential"
RETRY_AFTER_SECONDS = 1
_MAX_FAULTS = 20
_STATUSES: dict[type[errors.CqnodeError], int] = {
    errors.Invalid: 422,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Throttled: 429,
    errors.RemoteError: 502,
    errors.Unavailable: 503,
}


class Fault(TypedDict):
    """`input` is always null, since what was sent may be huge, or a secret."""

    type: str
    loc: list[str | int]
    msg: str
    input: None


class Error(TypedDict):
    detail: str | list[Fault]


class BadShape(Exception):
    """A part of the request does not fit its model."""

    def __init__(self, part: Sequence[str], error: ValidationError) -> None:
        self.faults = [
            Fault(type=fault["type"], loc=[*part, *fault["loc"]], msg=fault["msg"], input=None)
            for fault in error.errors(include_input=False, include_url=False)[:_MAX_FAULTS]
        ]


def json_response(result: object, status: int = 200, content_type: str = "application/json") -> web.Response:
    body = result if isinstance(result, bytes) else to_json(result, exclude_none=True)
    return web.Response(body=body, status=status, content_type=content_type)


def status_of(error: errors.CqnodeError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def _refusal(error: errors.CqnodeError) -> web.Response:
    response = json_response(Error(detail=str(error)), status_of(error))
    if isinstance(error, errors.Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
        if error.lapse:
            response.headers[CREDENTIAL_HEADER] = error.lapse
    elif isinstance(error, errors.Throttled):
        response.headers["Retry-After"] = str(error.retry_after_seconds)
    elif isinstance(error, errors.Unavailable):
        response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    return response


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except errors.CqnodeError as error:
        return _refusal(error)
    except BadShape as error:
        return json_response(Error(detail=error.faults), 422)
    except web.RequestPayloadError, HttpProcessingError:
        return json_response(Error(detail="The request's body is cut short or wrongly encoded"), 400)
    except web.HTTPError as error:
        response = json_response(
            Error(detail=(error.text or "").removeprefix(f"{error.status}: ")), error.status
        )
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
