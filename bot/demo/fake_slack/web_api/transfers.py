"""Slack's file host: the app's downloads, and the bytes of its uploads.

Both are recorded, and open to faults, under the method names `download` and `upload`.
"""

from urllib.parse import quote

from aiohttp import web

from bot.demo.fake_slack.content import File
from bot.demo.fake_slack.installation import Installation
from bot.demo.fake_slack.web_api.api import Call, WebApi
from bot.demo.fake_slack.web_api.faults import Faults

_SIGN_IN = "<!DOCTYPE html><html><head><title>Slack</title></head><body><h1>Sign in to Sandbox</h1></body></html>"


class Transfers:
    def __init__(self, app: Installation, api: WebApi, faults: Faults) -> None:
        self._app = app
        self._api = api
        self._faults = faults

    async def download(self, request: web.Request) -> web.Response:
        call = Call("download", {"file": request.match_info["file"]})
        self._api.calls.append(call)

        def carry_out() -> web.Response:
            has_token = request.headers.get("Authorization") == f"Bearer {self._api.bot_token}"
            file = self._app.files.visible_to_bot(call.args["file"])
            if not has_token or not self._app.scopes.allow("files:read") or not file:
                call.result = {"ok": False, "error": "sign_in_page"}
                return web.Response(text=_SIGN_IN, content_type="text/html")
            call.result = {"ok": True}
            elsewhere = self._app.features.redirect_files_to
            if elsewhere and request.match_info["host"] == "pri":
                path = request.rel_url.raw_path.replace("/files-pri/", "/files-origin/", 1)
                return web.Response(status=302, headers={"Location": elsewhere.rstrip("/") + path})
            if file.mimetype == "application/vnd.slack-docs":  # a canvas is served as a part of a page
                return web.Response(body=file.content, content_type="text/html")
            return as_attachment(file, file.mimetype)

        return await self._faults.around(request, call.method, call.args, carry_out)

    async def upload(self, request: web.Request) -> web.Response:
        slot = self._app.files.slots.get(request.match_info["file"])
        if not slot or slot.key != request.match_info["key"]:
            raise web.HTTPNotFound(text="Call files.getUploadURLExternal for an address.")
        call = Call("upload", {"file": slot.file_id, "filename": slot.name})
        self._api.calls.append(call)
        content = await request.clone(client_max_size=slot.length + 1).read()

        def carry_out() -> web.Response:
            if len(content) != slot.length:
                call.result = {"ok": False, "error": "wrong_length"}
                return web.Response(status=400, text=f"Expected {slot.length} bytes.")
            slot.content, call.result = content, {"ok": True}
            return web.Response(text=f"OK - {len(content)}")

        return await self._faults.around(request, call.method, call.args, carry_out)


def as_attachment(file: File, mimetype: str = "application/octet-stream") -> web.Response:
    """A response that a browser saves, and never shows or runs."""
    headers = {
        "Content-Type": mimetype,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='', errors='replace')}",
        "X-Content-Type-Options": "nosniff",
    }
    return web.Response(body=file.content, headers=headers)
