"""Another account of this machine, at the door of a server that a test has started."""

import os
import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

NOBODY = 65534
CAN_BE_ANOTHER = sys.platform == "linux" and os.geteuid() == 0
needs_root = pytest.mark.skipif(not CAN_BE_ANOTHER, reason="needs root on Linux, to act as another account")


def outsiders_socket(family=socket.AF_INET):
    """A socket belongs to whoever made it."""
    os.seteuid(NOBODY)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


def status_for_outsider(url, headers=None):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    with outsiders_socket() as connection.sock:
        connection.sock.connect((parts.hostname, parts.port))
        connection.request("GET", parts.path or "/", headers=headers or {})
        return connection.getresponse().status
