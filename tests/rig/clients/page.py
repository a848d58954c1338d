"""An HTTP client for the sandbox's page."""

import aiohttp
from yarl import URL


def page_client(address, **options):
    """A session that sends the token of the printed address with every request, as the page does."""
    url = URL(address)

    async def with_token(request, send):
        request.url = request.url.update_query(url.query)
        return await send(request)

    return aiohttp.ClientSession(url.origin(), middlewares=[with_token], **options)
