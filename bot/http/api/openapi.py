"""Describes the API. `python -m bot.http.api.openapi > docs/openapi.json` renews the published file."""

import json
from typing import Any

from aiohttp import web
from pydantic.json_schema import models_json_schema

from agents.field_docs import WithFieldDocs
from bot.http.api.bodies import ID, ChatRequest, Problem, ReviewRequest, Thread
from bot.http.api.call_bodies import CallReply, CallRequest, ToolList
from bot.http.api.call_routes import MAX_WAIT
from bot.http.api.handling import KEY

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_ANY = {401: "The token is missing or unknown.", 503: "The database is unavailable."}
_POSTED = {
    200: "The turn has ended, or waits for decisions.",
    202: "The request is stored, and is running or queued. Read the thread later, with its `request_id`.",
    400: "The body is malformed, or the request was refused. Nothing was changed.",
    409: "The Idempotency-Key was used for a different request.",
    413: "The body is larger than 1 MB.",
    500: "Signoff gave up on the request. The detail says what had been done.",
}
_POSTED_LATER = {
    202: "With `request`: it is still running.",
    400: "With `request`: it was refused.",
    500: "With `request`: Signoff gave up on it.",
}
_CALLED = {
    200: "The call is stored. `status` says where it stands.",
    400: "The body, the arguments or `wait` are not valid. Nothing was stored.",
    403: "The caller has no such tool.",
    409: "The Idempotency-Key was used for a different call.",
    413: "The body is larger than 1 MB.",
    429: "The caller has made too many calls, or has too many open. Nothing was stored.",
}


def route() -> web.RouteDef:
    """Serves the document, with no token: it says nothing of the installation."""
    body = json.dumps(document())

    async def serve(_: web.Request) -> web.Response:
        return web.json_response(text=body)

    return web.get("/openapi.json", serve)


def document() -> Json:
    models = (ChatRequest, ReviewRequest, Thread, CallRequest, CallReply, ToolList, Problem)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=f"{_SCHEMAS}{{model}}", schema_generator=WithFieldDocs
    )
    limited = {429: "A limit was reached. The message was not stored."}
    own = "The `request_id` of a 202. The reply is then that request's own, even if the thread has moved on."
    reading = {
        "operationId": "thread",
        "summary": "Read a thread's present state",
        "parameters": [
            _in_path("thread_id"),
            {"name": "request", "in": "query", "description": own, "schema": _matching(ID)},
        ],
        "responses": _responses(
            _POSTED_LATER | {200: "The thread.", 404: "This caller has no such thread or request."}
        ),
    }
    content = {"description": "The file's content.", "content": {"application/octet-stream": {}}}
    fetching = {
        "operationId": "file",
        "summary": "Fetch one of a thread's `files`",
        "parameters": [_in_path("thread_id"), _in_path("file_id")],
        "responses": {"200": content, **_responses({404: "This caller has no such file."})},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Signoff", "version": "1"},
        "security": [{"token": []}],
        "paths": {
            "/chat": {"post": _post("chat", "Send a message", ChatRequest, _POSTED | limited)},
            "/review": {"post": _post("review", "Decide waiting reviews", ReviewRequest, _POSTED)},
            "/threads/{thread_id}": {"get": reading},
            "/threads/{thread_id}/files/{file_id}": {"get": fetching},
            **_call_paths(),
            "/mcp": {"post": _mcp()},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas["$defs"]},
    }


def _call_paths() -> Json:
    seconds = {"type": "number", "minimum": 0, "maximum": MAX_WAIT}
    wait = {"name": "wait", "in": "query", "description": "Seconds to wait for the call's end.", "schema": seconds}
    starting = _post("call", "Call a tool, with no model", CallRequest, _CALLED, CallReply)
    starting["parameters"].append(wait)
    missing = {404: "This caller has no such call."}
    reading = {
        "operationId": "read_call",
        "summary": "Read a call, or wait for its end",
        "parameters": [_in_path("id"), wait],
        "responses": _responses(missing | {200: "The call.", 400: "`wait` is not valid."}, CallReply),
    }
    withdrawing = {
        "operationId": "withdraw_call",
        "summary": "Withdraw a call that has not started",
        "parameters": [_in_path("id")],
        "responses": _responses(
            missing | {200: "The call. It is `withdrawn`, unless it had started or ended."}, CallReply
        ),
    }
    listing = {
        "operationId": "tools",
        "summary": "List the tools that the caller can call",
        "responses": _responses({200: "The tools."}, ToolList),
    }
    return {
        "/calls": {"post": starting},
        "/calls/{id}": {"get": reading, "delete": withdrawing},
        "/tools": {"get": listing},
    }


def _mcp() -> Json:
    """Its messages are those of the Model Context Protocol, which has a schema of its own."""
    message = {"application/json": {"schema": {"type": "object"}}}
    refusals = {403: "The `Origin` is not allowed.", 413: "The body is larger than 1 MB."}
    return {
        "operationId": "mcp",
        "summary": "Use the caller's tools through MCP's Streamable HTTP transport",
        "requestBody": {"required": True, "content": message},
        "responses": {
            "200": {"description": "The JSON-RPC response.", "content": message},
            "202": {"description": "A notification was accepted."},
            **_responses(refusals),
            "default": {"description": "A JSON-RPC error.", "content": message},
        },
    }


def _post(name: str, summary: str, body: type, responses: dict[int, str], reply: type = Thread) -> Json:
    again = "The same request with the same key is not carried out again. It gets the first one's reply, or call."
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [{"name": "Idempotency-Key", "in": "header", "description": again, "schema": _matching(KEY)}],
        "requestBody": {"required": True, "content": _content(body)},
        "responses": _responses(responses, reply),
    }


def _in_path(name: str) -> Json:
    return {"name": name, "in": "path", "required": True, "schema": _matching(ID)}


def _responses(meanings: dict[int, str], reply: type = Thread) -> Json:
    return {
        str(status): {"description": meaning, "content": _content(reply if status < 400 else Problem)}
        for status, meaning in sorted((meanings | _ANY).items())
    }


def _content(body: type) -> Json:
    return {"application/json": {"schema": {"$ref": f"{_SCHEMAS}{body.__name__}"}}}


def _matching(pattern: str) -> Json:
    return {"type": "string", "pattern": f"^{pattern}$"}


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
