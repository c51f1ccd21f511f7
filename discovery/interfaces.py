"""This machine's addresses, each with the network that it is on."""

import socket
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

import ifaddr

from cqnode.schema.errors import Invalid

Interface = IPv4Interface | IPv6Interface


def _by_adapter() -> list[tuple[str, Interface]]:
    return [
        (adapter.nice_name, ip_interface((ip.ip if isinstance(ip.ip, str) else ip.ip[0], ip.network_prefix)))
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
    ]


def behind(host: str) -> list[Interface]:
    """Where a socket bound to `host` listens. The addresses that other machines can reach come first."""
    try:
        bound = [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except OSError, UnicodeError:
        raise Invalid(f"{host} is not an address, or a name that has one. Give another with --host") from None
    own = [interface for _, interface in _by_adapter()]
    found: list[Interface] = []
    for address in bound:
        if address.is_unspecified:
            found += [one for one in own if one.version == address.version]
        else:
            found += [one for one in own if one.ip == address] or [ip_interface(address)]
    return sorted(
        dict.fromkeys(found), key=lambda one: (one.ip.is_link_local, one.ip.is_loopback, one.version)
    )


def named(name: str) -> list[Interface]:
    """By the name of an adapter, such as eth0, or by one of its addresses."""
    own: list[tuple[str, Interface]] = [(adapter, one) for adapter, one in _by_adapter() if one.version == 4]
    if found := [one for adapter, one in own if name in (adapter, str(one.ip))]:
        return found
    choices = ", ".join(f"{adapter} ({one.ip})" for adapter, one in own)
    raise Invalid(f"This machine has no IPv4 interface {name}. It has {choices or 'none'}")
