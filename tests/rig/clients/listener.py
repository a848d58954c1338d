"""Requests to the bot's own HTTP listener. Each returns the status and the text."""

import hashlib
import hmac
import io
import time

import aiohttp


async def get(bot, path):
    async with aiohttp.request("GET", bot.address + path) as response:
        return response.status, (await response.text()).strip()


async def post(bot, path, body, headers):
    async with aiohttp.request("POST", bot.address + path, data=io.BytesIO(body), headers=headers) as response:
        return response.status, (await response.text()).strip()


def signed(secret, body, age=0):
    """The headers that Slack would send with this body."""
    timestamp = str(int(time.time()) - age)
    signature = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={signature}"}
