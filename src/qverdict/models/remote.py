"""Keeps lab data in the lab: a server must be on this machine or a private network, unless it is allowed."""

import ipaddress
import socket
from urllib.parse import urlsplit

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.records.model_config import ModelConfig

# Not `is_private`, which also takes in documentation and link-local ranges, where clouds keep their metadata.
_LAB_NETWORKS = [
    ipaddress.ip_network(network)
    for network in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7")
]


def check_is_allowed(model: ModelConfig) -> bool:
    """Refuses a remote server that is not allowed. Returns whether the server is in the lab."""
    host = str(urlsplit(model.base_url).hostname)
    to_allow = f"pass --allow-remote, or set `allow_remote = true` for this model in {CONFIG_FILE}"
    try:
        addresses = {str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError) as error:
        # Behind a proxy, only the proxy may know the name.
        if model.allow_remote:
            return False
        raise Refusal(
            f"The server of model {model.name}, {host}, was not found, so it cannot be shown to be on a private "
            f"network. Check `base_url`. For a remote server, {to_allow}."
        ) from error
    in_lab = all(map(_is_in_lab, addresses))
    if not in_lab and not model.allow_remote:
        raise Refusal(
            f"The server of model {model.name}, {host}, is remote: it is neither on this machine nor on a private "
            f"network. To send your data there, {to_allow}."
        )
    return in_lab


def _is_in_lab(text: str) -> bool:
    address = ipaddress.ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    # A client that is given 0.0.0.0 reaches this machine.
    return address.is_unspecified or any(address in network for network in _LAB_NETWORKS)
