import socket

from orchestrator.base.processes import LOOPBACK, free_port

LINUX_OWN_PORTS = range(32_768, 61_000)


def test_no_port_is_given_twice_or_could_go_to_a_connection_meanwhile():
    ports = [free_port() for _ in range(500)]
    assert len(set(ports)) == len(ports)
    assert not any(port in LINUX_OWN_PORTS for port in ports)


def test_the_preferred_port_is_given_unless_it_is_taken():
    preferred = free_port()
    assert free_port(preferred) == preferred
    with socket.create_server((LOOPBACK, preferred)):
        assert free_port(preferred) != preferred
