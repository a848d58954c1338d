"""HTTP mode: Slack's signed requests, handed to Bolt."""

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier

from bot.http.server import LARGEST_BODY, BadBody, read_body
from bot.slack.client.manifest import EVENTS_PATH


def events_route(app: AsyncApp, signing_secret: str, body_timeout: float) -> web.RouteDef:
    """The route for Slack's requests. It answers 200 only once the listener has stored the event, and otherwise 500."""
    verifier = SignatureVerifier(signing_secret)

    async def receive(request: web.Request) -> web.Response:
        try:
            body = await read_body(request, LARGEST_BODY, body_timeout)
        except BadBody as error:
            return web.Response(status=error.status, text=f"{error}\n")
        # Not left to Bolt, which parses a body, and answers some, before it looks at the signature.
        if not _signed(verifier, request, body):
            raise web.HTTPUnauthorized(text="The signature is missing, wrong or more than five minutes old.\n")
        return await to_aiohttp_response(await app.async_dispatch(_parse(body, request)))

    return web.post(EVENTS_PATH, receive)


def _signed(verifier: SignatureVerifier, request: web.Request, body: bytes) -> bool:
    try:
        return verifier.is_valid_request(body, request.headers)
    except OverflowError:  # a timestamp that is too large for a float
        return False


def _parse(body: bytes, request: web.Request) -> AsyncBoltRequest:
    """Builds Bolt's request without the other headers: they are not signed, and one makes Bolt skip the listener."""
    context = {"is_retry": request.headers.get("X-Slack-Retry-Num", "0") != "0"}
    try:
        return AsyncBoltRequest(body=body.decode(), headers={"content-type": request.content_type}, context=context)
    except (ValueError, TypeError, AttributeError, LookupError):  # Bolt reads fields without checking their shape
        raise web.HTTPBadRequest(text="The body is not one of Slack's payloads.\n") from None
