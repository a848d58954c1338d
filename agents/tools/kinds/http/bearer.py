"""Sends a request with the token of its tool's `connection`."""

from dataclasses import replace
from http import HTTPStatus

from multidict import CIMultiDict

from agents.tools.base import Invocation
from agents.tools.kinds.http.client import Client, HttpReply, Request


async def send_authorized(client: Client, request: Request, invocation: Invocation) -> HttpReply:
    """Like `Client.send`. After a 401 the token is renewed, and the request goes once more if that is safe.

    It is safe for a read, and where a Bearer challenge says that the token itself was refused. A bare 401 may have been
    passed on from another service, after part of the work was done.
    """
    if (connection := invocation.connection) is None:
        return await client.send(request, invocation.max_bytes, invocation.before_sending)

    async def send_with(token: str) -> HttpReply:
        headers = CIMultiDict(request.headers, Authorization=f"Bearer {token}")
        return await client.send(replace(request, headers=headers), invocation.max_bytes, invocation.before_sending)

    reply = await send_with(token := await connection.token())
    if reply.code != HTTPStatus.UNAUTHORIZED:
        return reply
    renewed = await connection.token(rejected=token)
    challenged = reply.headers.get("WWW-Authenticate", "").lower().startswith("bearer")
    return await send_with(renewed) if renewed != token and (client.read_only or challenged) else reply
