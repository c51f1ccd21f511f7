"""A node's address: an http or https URL, which may end in a path prefix."""

import ipaddress
from typing import Annotated

from pydantic import AfterValidator, Field
from yarl import URL

API_PATH = "/api/v1"


def _normalised(text: str) -> str:
    url = URL(text.strip())
    if url.scheme not in ("http", "https") or not url.host or not text.strip().isprintable():
        raise ValueError("must be an http or https URL, such as https://cq.example.com")
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("must not hold a user name, a password, a query or a fragment")
    return str(url).rstrip("/")


NodeUrl = Annotated[str, Field(max_length=500), AfterValidator(_normalised)]


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_loopback(url: str) -> bool:
    return is_loopback_host(URL(url).host or "")


def url_of(scheme: str, host: str, port: int) -> str:
    return str(URL.build(scheme=scheme, host=host, port=port))
