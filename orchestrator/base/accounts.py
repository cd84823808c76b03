"""Keeps other accounts of this machine out of a loopback server. Linux knows who holds each end of a connection."""

import asyncio
import os
import socket
import sys
from pathlib import Path
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

REFUSAL = b"This server answers only the account that started it.\n"
LINGER_SECONDS = 5
IPV4_AS_IPV6 = bytes(10) + b"\xff\xff"

Address = tuple[Any, ...]  # host and port, as a socket gives them


def account_of(client: Address, server: Address) -> int | None:
    """The user id that holds the client's end. None if it is on another machine, or has been closed."""
    ends = [(_packed(host), port) for host, port, *_ in (client, server)]
    # An IPv6 socket can reach an IPv4 address, as Java's do.
    tables = {"tcp": b"", "tcp6": IPV4_AS_IPV6} if len(ends[0][0]) == 4 else {"tcp6": b""}
    for table, prefix in tables.items():
        wanted = ": " + " ".join(_as_listed(prefix + host, port) for host, port in ends)
        path = Path("/proc/net") / table
        for line in path.read_text().splitlines() if path.exists() else []:
            if wanted in line:
                user, _, inode = line.split()[7:10]
                # A socket that was closed just after sending has no inode, and is listed as root's.
                if inode != "0":
                    return int(user)
    return None


def _packed(host: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)


def _as_listed(host: bytes, port: int) -> str:
    return "".join(f"{word:08X}" for word in memoryview(host).cast("I")) + f":{port:04X}"


class OwnerOnly(asyncio.Protocol):
    """For uvicorn's `http`. It asks once for each connection, before any header can claim another address."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def connection_made(self, transport: Any) -> None:
        client, server = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        # Root can read the files anyway, and owns some of the relays that bring the owner's browser in.
        if sys.platform != "linux" or (client and account_of(client, server) in (os.geteuid(), 0)):
            transport.set_protocol(http := AutoHTTPProtocol(**self._options))
            http.connection_made(transport)
            return
        transport.write(b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\n")
        transport.write(b"Content-Length: %d\r\n\r\n%b" % (len(REFUSAL), REFUSAL))
        # Closing with the request unread would reset the connection, and lose the reply.
        asyncio.get_running_loop().call_later(LINGER_SECONDS, transport.abort)
