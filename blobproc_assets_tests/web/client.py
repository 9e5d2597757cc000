"""An in-process HTTP client for the receiver, without a socket."""

import asyncio

import httpx

from blobproc_assets.web.access_token import load_token
from blobproc_assets.web.app import build_app


def create_client(installation):
    app = httpx.ASGITransport(build_app(installation))

    async def handle_request(request):
        response = await app.handle_async_request(request)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

    transport = httpx.MockTransport(lambda request: asyncio.run(handle_request(request)))
    headers = {"Authorization": f"Bearer {load_token(installation.settings)}"}
    return httpx.Client(transport=transport, base_url="http://localhost", headers=headers)
