"""Amazon Bedrock's Converse API. Its SDK blocks, so each request has a thread of its own."""

import asyncio
import contextvars
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import boto3
from botocore import UNSIGNED
from botocore import exceptions as aws
from botocore.config import Config
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import AIMessage
from urllib3.exceptions import HTTPError

from agents.config_types.errors import ConfigError
from agents.models.endpoints import Endpoint
from agents.models.errors import ServerError, Unreachable
from agents.models.providers.base import Provider, given
from agents.models.reading.streaming import PartialReply
from agents.proxies import is_loopback
from agents.turn.model_types import Definition, Request

_MAX_CONNECTIONS = 200
_NO_REGION = "AWS_REGION is not set. Set it to the region whose Bedrock you use, like us-east-1."


@dataclass
class _Exchange:
    headers: dict[str, str]
    given_up: threading.Event
    response: Any = None

    def hang_up(self) -> None:
        """Also wakes the thread that is reading."""
        self.given_up.set()
        if self.response is not None:
            with suppress(ValueError, RuntimeError, OSError):  # it has been read to its end
                self.response.raw.shutdown()


_exchange: contextvars.ContextVar[_Exchange] = contextvars.ContextVar("exchange")


class Bedrock(Provider):
    workarounds = {"no_caching": r"cachePoint|prompt caching"}

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._client = _runtime_client(endpoint)
        self._client.meta.events.register("before-send", _add_headers)
        self._client.meta.events.register("after-call", _keep_response)
        options: dict[str, Any] = {"model": endpoint.name, "output_version": "v0"}
        if endpoint.name.startswith("arn:"):  # LangChain would otherwise ask AWS which model it stands for
            base = endpoint.name.rpartition("/")[2]
            options |= {"base_model": base, "provider": "anthropic" if "anthropic" in base else "unknown"}
            options |= {"disable_streaming": False}
        self.chat = ChatBedrockConverse(client=self._client, bedrock_client=self._client, **options)

    async def stream(self, request: Request, reply: PartialReply, key: str | None) -> None:
        headers = {**({"Authorization": f"Bearer {key}"} if key else {}), **self.endpoint.entry.headers}
        exchange, context = _Exchange(headers, threading.Event()), contextvars.copy_context()
        context.run(_exchange.set, exchange)
        chunks, loop = self._chunks(request), asyncio.get_running_loop()
        thread = ThreadPoolExecutor(1, "bedrock")

        def next_chunk() -> AIMessage | None:
            return context.run(next, chunks, None)

        try:
            while (chunk := await loop.run_in_executor(thread, next_chunk)) is not None:
                reply.count_received(len(str(chunk.content)))  # the SDK keeps the stream's own size to itself
                reply.add(chunk)
        except aws.ClientError as error:
            sent = error.response.get("ResponseMetadata", {})
            status = sent.get("HTTPStatusCode", 200)
            raise ServerError(status, dict(error.response.get("Error", {})), sent.get("HTTPHeaders", {})) from None
        except (aws.ConnectionError, aws.HTTPClientError, HTTPError, OSError):
            raise Unreachable from None
        finally:
            exchange.hang_up()
            thread.submit(context.run, chunks.close)
            thread.shutdown(wait=False)

    async def close(self) -> None:
        self._client.close()

    def _chunks(self, request: Request) -> Generator[AIMessage, None, None]:
        entry = self.endpoint.entry
        caches = any(family in self.endpoint.name for family in ("anthropic.claude", "amazon.nova"))
        options = given(
            tools=list(map(_specification, request.tools)) or None,
            temperature=request.temperature,
            max_tokens=request.max_tokens,
            reasoning_effort=entry.reasoning_effort,
            additional_model_request_fields=entry.extra_body or None,
            cache_control={"type": "ephemeral"} if caches and "no_caching" not in request.workarounds else None,
        )
        return cast(Generator[AIMessage, None, None], self.chat.stream(request.messages, **options))


def _specification(tool: Definition) -> dict[str, Any]:
    function = tool["function"]
    named = {"name": function["name"], "description": function["description"]}
    return {"toolSpec": named | {"inputSchema": {"json": function["parameters"]}}}


def _runtime_client(endpoint: Endpoint) -> Any:
    """With a key, it looks for no AWS credentials. Without one, it finds them as the AWS command line does."""
    variables, has_key = endpoint.aws, bool(endpoint.key or endpoint.key_file)
    try:
        session = boto3.Session(
            aws_access_key_id=variables.get("AWS_ACCESS_KEY_ID"),
            aws_secret_access_key=variables.get("AWS_SECRET_ACCESS_KEY"),
            aws_session_token=variables.get("AWS_SESSION_TOKEN"),
            profile_name=variables.get("AWS_PROFILE"),
            region_name=variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION"),
        )
        config = Config(
            signature_version=UNSIGNED if has_key else "v4",
            retries={"total_max_attempts": 1},
            # The caller limits the silence. This only frees the thread of a request that got no response at all.
            read_timeout=max(endpoint.entry.timeout.total_seconds(), 180) + 5,
            max_pool_connections=_MAX_CONNECTIONS,
            proxies={} if is_loopback(endpoint.url or "") else None,
            ignore_configured_endpoint_urls=True,
        )
        region = session.region_name or ("us-east-1" if has_key and endpoint.url else None)  # which signs nothing
        if region is None:
            raise ConfigError(_NO_REGION)
        return session.client("bedrock-runtime", region_name=region, endpoint_url=endpoint.url, config=config)
    except aws.BotoCoreError as error:
        raise ConfigError(f"Bedrock can't be set up: {error}") from None


def _add_headers(request: Any, **_: object) -> None:
    request.headers.update(_exchange.get().headers)


def _keep_response(http_response: Any, **_: object) -> None:
    exchange = _exchange.get()
    exchange.response = http_response
    if exchange.given_up.is_set():
        exchange.hang_up()
