"""Looks into the embedded stack from outside: at Ray's API, and at the processes."""

from contextlib import suppress

import httpx
import psutil

from orchestrator.cluster.embedded import EmbeddedStack

LOOPBACK_ADDRESSES = {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def ray_api(method, path, **content):
    stack = EmbeddedStack()
    headers = {"Authorization": f"Bearer {stack.token_file.read_text()}"}
    return httpx.request(method, stack.url("ray") + path, headers=headers, timeout=120, **content).raise_for_status()


def service(name):
    return EmbeddedStack()._services[name].process()


def driver(job_id, attempt=1):
    return psutil.Process(int(ray_api("GET", f"/api/jobs/{job_id}-{attempt}").json()["driver_info"]["pid"]))


def all_processes():
    return EmbeddedStack().members()


def addresses_listened_on(processes):
    """A replica's gRPC port cannot be moved, and asks for Ray's token."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if "ServeReplica" not in " ".join(process.cmdline()):
                found |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
    return found


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process.cmdline())
    return alive
