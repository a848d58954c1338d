"""A client of the HTTP API that holds each exchange to the published OpenAPI file."""

import io
import json

import aiohttp
from jsonschema import Draft202012Validator

from tests.rig.bot import ROOT

OPENAPI = json.loads((ROOT / "docs/openapi.json").read_text())


def fits(value, described):
    schema = described["content"]["application/json"]["schema"] | {"components": OPENAPI["components"]}
    Draft202012Validator(schema).validate(value)


def _waiting(seconds):
    return "" if seconds is None else f"?wait={seconds}"


class Client:
    """Each call asserts the status, and gives the body."""

    def __init__(self, bot, token):
        self.bot = bot
        self.token = token

    async def chat(self, message, *, status=200, key=None, **fields):
        return await self.post("/chat", {"message": message, **fields}, status, key)

    async def decide(self, thread, type, *, status=200, key=None, n=0, **fields):
        review = thread["reviews"][n]
        decision = {"id": review["id"], "revision": review["revision"], "type": type, **fields}
        return await self.post("/review", {"thread_id": thread["thread_id"], "decisions": [decision]}, status, key)

    async def read(self, thread_id, status=200, *, request=None):
        query = f"?request={request}" if request else ""
        return await self._call("get", "/threads/{thread_id}", f"/threads/{thread_id}{query}", status)

    async def call(self, tool, args, *, status=200, key=None, wait=None, **fields):
        return await self.post("/calls", {"tool": tool, "args": args, **fields}, status, key, _waiting(wait))

    async def read_call(self, call, status=200, *, wait=None):
        return await self._call("get", "/calls/{id}", f"/calls/{call['id']}{_waiting(wait)}", status)

    async def ending(self, call):
        return await self.read_call(call, wait=30)

    async def withdraw(self, call, status=200):
        return await self._call("delete", "/calls/{id}", f"/calls/{call['id']}", status)

    async def tools(self):
        return (await self._call("get", "/tools", "/tools", 200))["tools"]

    async def until(self, thread_id, status):
        async def reached():
            return thread if (thread := await self.read(thread_id))["status"] == status else None

        return await self.bot.slack.until(reached, f"the thread to be {status}")

    async def post(self, path, body, status, key=None, query=""):
        if status < 400:
            fits(body, OPENAPI["paths"][path]["post"]["requestBody"])
        data = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        return await self._call(
            "post", path, path + query, status, data, {} if key is None else {"Idempotency-Key": key}
        )

    async def _call(self, method, route, path, status, data=None, headers=()):
        headers = dict(headers) | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        async with aiohttp.request(method, self.bot.address + path, data=data, headers=headers) as response:
            assert response.status == status, await response.text()
            body = await response.json()
        fits(body, OPENAPI["paths"][route][method]["responses"][str(status)])
        return body
