"""Downloads and uploads Slack files. Their addresses come in payloads, so each is checked before it is used."""

import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from pydantic import BaseModel
from yarl import URL

from agents.files.documents import Unreadable
from agents.files.documents.formats import CANVAS
from agents.text import clean
from bot.slack.client.payload_fields import child
from bot.slack.client.web_api import TIMEOUT, Payload, SlackApi, SlackRefused, SlackUnavailable

MAX_BYTES = 20 * 2**20
MAX_REDIRECTS = 4

_DOMAINS = ("slack.com", "slack-gov.com")
_REDIRECTS = {301, 302, 303, 307, 308}
_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=TIMEOUT, sock_read=TIMEOUT)

_TOO_LARGE = f"It is larger than {MAX_BYTES // 2**20} MB. Send only the part that matters."
_DELETED = "It has been deleted."
_NO_ACCESS = "Slack won't let me download it. An admin should check that the app has the files:read scope."
_NOT_SHARED = "Slack does not share it with me. Upload it here again."
_ELSEWHERE = "It is kept outside Slack, where I don't fetch files. Upload a copy here."
_BY_MODE = {
    "tombstone": _DELETED,
    "hidden_by_limit": "Slack hides it because of the limits of this workspace's plan. Upload it here again.",
    "external": _ELSEWHERE,
}
_BY_REFUSAL = {"file_deleted": _DELETED, "missing_scope": _NO_ACCESS}


class FileRef(BaseModel):
    """A file that came with a message, as it is stored in a job."""

    id: str
    name: str
    mimetype: str = ""
    size: int = 0
    url: str = ""
    stub: bool = False
    """Whether Slack Connect sent little more than the id. `Files.describe` gets the rest."""
    mode: str = ""
    """Slack's `mode` field, which marks deleted, hidden and external files."""
    is_clip: bool = False
    """Audio or video that was recorded in Slack."""
    transcript: str = ""
    """A clip's transcript, if Slack sent all of it."""
    captions_url: str = ""
    """Where a clip's transcript is, as WebVTT."""

    @classmethod
    def of(cls, message: Payload) -> list["FileRef"]:
        files = message.get("files")
        if not isinstance(files, list):
            return []
        return [_ref(file) for file in files if isinstance(file, dict) and _first(file, "id")]


class Files:
    def __init__(self, api: SlackApi) -> None:
        self._api = api

    async def describe(self, ref: FileRef) -> FileRef:
        """The file with its name, type and address filled in, if it is a stub. Raises as `download` does."""
        if not ref.stub:
            return ref
        try:
            reply = await self._api.call("files.info", file=ref.id)
        except SlackRefused as refusal:
            raise Unreadable(_BY_REFUSAL.get(refusal.code, _NOT_SHARED)) from None
        if not (described := FileRef.of({"files": [reply.get("file")]})):
            raise Unreadable(_NOT_SHARED)
        return described[0]

    async def download(self, ref: FileRef) -> bytes:
        """The file's content. Raises Unreadable for a permanent failure, and SlackUnavailable for a temporary one."""
        ref = await self.describe(ref)
        if ref.mode in _BY_MODE or not ref.url:
            raise Unreadable(_BY_MODE.get(ref.mode, _NOT_SHARED))
        if ref.size > MAX_BYTES:
            raise Unreadable(_TOO_LARGE)
        if not self.is_slack(url := _parsed(ref.url)):
            raise Unreadable(_ELSEWHERE)
        headers = {"Authorization": f"Bearer {self._api.client.token}"}
        for _ in range(MAX_REDIRECTS + 1):
            async with self._request("GET", url, headers=headers) as response:
                if response.status not in _REDIRECTS:
                    return await _content(response, ref)
                url = _redirected(url, response.headers.get("Location", ""))
            if not self.is_slack(url):
                # For all later redirects: another host must not be able to send the token to a Slack address.
                headers = {}
        raise Unreadable(_NOT_SHARED)

    async def upload(self, channel: str, thread_ts: str, name: str, content: bytes, title: str) -> None:
        """Shares the file in the thread. Raises SlackRefused or SlackUnavailable."""
        content = content or b"\n"  # Slack refuses a length of 0
        slot = await self._api.call("files.getUploadURLExternal", filename=name, length=len(content))
        if not self.is_slack(url := _parsed(_first(slot, "upload_url"))):
            raise SlackRefused("the upload", "upload_url_outside_slack")
        # The upload address is its own credential, so the token is not sent.
        async with self._request("POST", url, data=io.BytesIO(content)) as response:
            if response.status != 200:
                raise SlackRefused("the upload", f"http_{response.status}")
        files = [{"id": slot.get("file_id"), "title": title or name}]
        await self._api.call("files.completeUploadExternal", files=files, channel_id=channel, thread_ts=thread_ts)

    def is_slack(self, url: URL) -> bool:
        """Whether the address is Slack's, so that the token may be sent to it."""
        if not url.raw_host or "@" in url.raw_authority:
            return False
        api = URL(self._api.client.base_url)
        if (url.scheme, url.raw_host, url.port) == (api.scheme, api.raw_host, api.port):
            return True
        ours = any(f".{url.raw_host}".endswith(f".{domain}") for domain in _DOMAINS)
        return ours and (url.scheme, url.port) == ("https", 443)

    @asynccontextmanager
    async def _request(self, method: str, url: URL, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Makes an HTTP request. Raises SlackUnavailable for temporary failures, also while the body is read."""
        try:
            async with self._api.session.request(
                method, url, allow_redirects=False, proxy=self._api.client.proxy, timeout=_TIMEOUT, **options
            ) as response:
                if response.status >= 500 or response.status in (408, 429):
                    raise SlackUnavailable(f"file transfer: HTTP {response.status}")
                yield response
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            raise SlackUnavailable(f"file transfer: {type(error).__name__}") from None


def _ref(file: Payload) -> FileRef:
    size, transcription = file.get("size"), child(file, "transcription")
    preview = child(transcription, "preview")
    return FileRef(
        id=_first(file, "id"),
        name=_first(file, "name", "title", "id"),
        mimetype=_first(file, "mimetype"),
        size=size if isinstance(size, int) else 0,
        url=_first(file, "url_private_download", "url_private"),
        stub=file.get("file_access") == "check_file_info",
        mode="external" if file.get("is_external") else _first(file, "mode"),
        is_clip=file.get("subtype") in ("slack_audio", "slack_video"),
        transcript="" if preview.get("has_more") else _first(preview, "content"),
        captions_url=_first(file, "vtt") if transcription.get("status") == "complete" else "",
    )


def _first(payload: Payload, *keys: str) -> str:
    """The first of these values that is text, in a form that can be stored."""
    found = next((value for key in keys if isinstance(value := payload.get(key), str) and value), "")
    return clean(found).replace("\x00", "")


def _parsed(address: str) -> URL:
    """The address as a URL, which is empty if the address is malformed."""
    try:
        return URL(address)
    except (ValueError, IndexError):
        return URL()


def _redirected(url: URL, location: str) -> URL:
    target = url.join(_parsed(location))
    if target.scheme not in ("https", url.scheme) or not target.raw_host or "@" in target.raw_authority:
        raise Unreadable(_ELSEWHERE)
    return target


async def _content(response: aiohttp.ClientResponse, ref: FileRef) -> bytes:
    if response.status != 200:
        raise Unreadable({401: _NO_ACCESS, 403: _NO_ACCESS, 404: _DELETED}.get(response.status, _NOT_SHARED))
    content = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        content += chunk
        if len(content) > MAX_BYTES:
            raise Unreadable(_TOO_LARGE)
    if _is_sign_in_page(response, content, ref):
        raise Unreadable(_NO_ACCESS)
    return bytes(content)


def _is_sign_in_page(response: aiohttp.ClientResponse, content: bytearray, ref: FileRef) -> bool:
    """Whether a download is Slack's sign-in page, which comes with status 200.

    A real HTML file has the size that Slack declared, or comes as a download.
    """
    opening = content[:256].lstrip().lower()
    is_whole_page = opening.startswith((b"<!doctype html", b"<html"))
    if ref.mimetype == CANVAS:  # a canvas comes as HTML too, and not of the declared size
        return is_whole_page and b"quip-canvas-content" not in content
    is_page = response.content_type == "text/html" or is_whole_page
    is_download = response.headers.get("Content-Disposition", "").lower().startswith("attachment")
    return is_page and len(content) != ref.size and not is_download
