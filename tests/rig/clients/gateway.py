"""Clients of `/mcp`: the official Python one, and bare requests for what that would not send."""

import json
from contextlib import asynccontextmanager

import aiohttp
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

CURRENT, PREVIOUS = "2026-07-28", "2025-11-25"


@asynccontextmanager
async def official_client(bot, token, revision=CURRENT):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http:
        transport = streamable_http_client(f"{bot.address}/mcp", http_client=http)
        async with Client(transport, mode="auto" if revision == CURRENT else "legacy") as client:
            assert client.protocol_version == revision
            yield client


class Agent:
    """Each request has a connection of its own."""

    def __init__(self, bot, token):
        self.bot, self.token = bot, token

    async def call(self, tool, args, **more):
        """The reply's fields and `error`. A refusal has only `error` and `message`."""
        _, reply = await self.post(request("tools/call", name=tool, arguments=args | more))
        result = reply["result"]
        [text] = (each["text"] for each in result["content"])
        if fields := result.get("structuredContent"):
            assert json.loads(text) == fields
        return (fields or {"message": text}) | {"error": result["isError"]}

    async def status(self, call):
        return await self.call("signoff_status", {"id": call["id"]})

    async def ending(self, call):
        async def ended():
            return None if (reply := await self.status(call))["status"] in ("waiting", "running") else reply

        return await self.bot.slack.until(ended, "the call to end")

    async def tools(self):
        _, reply = await self.post(request("tools/list"))
        return {tool["name"]: tool for tool in reply["result"]["tools"]}

    async def post(self, body, method="POST", **headers):
        usual = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": PREVIOUS,
        }
        async with aiohttp.request(method, f"{self.bot.address}/mcp", data=body, headers=usual | headers) as response:
            return response.status, await response.json() if response.content_type == "application/json" else None


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
