"""The login links that `up` and `serve` print."""

import socket
from ipaddress import ip_address
from urllib.parse import quote

from blobproc_assets.settings.model import Address, Settings
from blobproc_assets.web.access_token import load_token, uses_generated_token


def print_link(settings: Settings, label: str, listener: socket.socket, path: str) -> None:
    """Write to standard output, never to the log. A configured `--token` is not printed."""
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "::1" if listener.family is socket.AF_INET6 else "127.0.0.1"
    query = f"?token={quote(load_token(settings))}" if uses_generated_token(settings) else ""
    print(f"{label}: http://{Address(host, port)}{path}{query}", flush=True)
