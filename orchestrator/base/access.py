"""Who may use a server of ours: anyone on this machine, or whoever has the key."""

import hmac
import ipaddress
import os
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from workers.base.errors import BadInput

KEY_VARIABLE = "TRANSDUCE_API_KEY"
OPT_OUT_FLAG = "--allow-unauthenticated"


@dataclass(frozen=True)
class KeyDigest:
    """Recognises a key without holding it, so it can pass through Ray, which shows a job's settings to its users."""

    salt: str
    digest: str = field(repr=False)

    @staticmethod
    def of(key: str) -> "KeyDigest":
        salt = secrets.token_hex(16)
        return KeyDigest(salt, _digest(salt, key))

    def accepts(self, offered: str) -> bool:
        """Digests have one length, so the time taken tells nothing about the key."""
        return hmac.compare_digest(self.digest, _digest(self.salt, offered))


def _digest(salt: str, key: str) -> str:
    return hmac.new(salt.encode(), key.encode(errors="surrogatepass"), "sha256").hexdigest()


def users_key() -> str | None:
    """Without outer white space: a secret read from a file ends in a line break, which no header can carry."""
    return os.environ.get(KEY_VARIABLE, "").strip() or None


def users_key_digest() -> KeyDigest | None:
    return KeyDigest.of(key) if (key := users_key()) else None


def is_loopback(host: str) -> bool:
    """No name is looked up, so any but `localhost` counts as wider."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_name(header: str) -> str | None:
    """The name or address in a Host header, if that is all it holds besides a port."""
    with suppress(ValueError):
        parts = urlsplit(f"//{header}")
        return parts.hostname if parts.netloc == header and "@" not in header else None
    return None


def is_own_host(header: str, listening: str) -> bool:
    """Another site could point a name of its own at this machine, and then read our replies as its own."""
    name = host_name(header)
    if name is None or is_loopback(name) or is_loopback(listening):
        return name is not None and is_loopback(name)
    with suppress(ValueError):
        return name in (listening.lower(), socket.gethostname().lower()) or bool(ipaddress.ip_address(name))
    return False


def is_own_origin(headers: Mapping[str, str]) -> bool:
    """A browser names the page with every post, and whenever another site's page wants to read the reply."""
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")


def check_exposure(host: str, key: KeyDigest | None, opted_out: bool, opt_out: str = OPT_OUT_FLAG) -> None:
    """`opt_out` is how the user would ask for a server without a key."""
    if not (is_loopback(host) or key or opted_out):
        raise BadInput(
            f"Listening on {host} lets other machines in. Set {KEY_VARIABLE} to a long random key, "
            f"or give {opt_out} if something else guards the port."
        )
