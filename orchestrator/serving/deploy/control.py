"""Starts, finds, restores and stops the endpoint."""

import json
import os
import socket
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from filelock import FileLock, Timeout

from orchestrator.base.access import (
    KEY_VARIABLE,
    OPT_OUT_FLAG,
    KeyDigest,
    check_exposure,
    users_key,
    users_key_digest,
)
from orchestrator.base.processes import LOOPBACK, free_port
from orchestrator.cluster.placement import gpu_faults
from orchestrator.cluster.ray_api import Cluster, storage_environment
from orchestrator.cluster.services import USUAL_PORTS
from orchestrator.serving.deploy.served_record import ServedSet, forget, registry_in_use, remembered
from orchestrator.serving.deploy.watchers import (
    WatcherLost,
    is_ready,
    live_watchers,
    newest_set,
    start_watcher,
    wait_until_ready,
    watchers,
)
from orchestrator.serving.settings import APPLICATION, DEPLOY_SECONDS, EndpointSettings, Member
from orchestrator.tracking.model_folders import locate_model
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home
from workers.base.language import Language
from workers.base.locations import Location

EVERY_INTERFACE = ("0.0.0.0", "::")
MAX_STARTS = 3
# From whoever submits a job to the job, which is to add a model to the endpoint.
DIGEST_VARIABLE = "TRANSDUCE_API_KEY_DIGESTS"
# The quickstart's. It knows a few dozen words, so it must not answer in place of a real model.
TOY_MODEL = "synthetic-en-de"


def _application(cluster: Cluster) -> dict[str, Any] | None:
    return (cluster.serve_details().get("applications") or {}).get(APPLICATION)


def endpoint_url(cluster: Cluster) -> str | None:
    details = cluster.serve_details()
    if APPLICATION not in (details.get("applications") or {}):
        return None
    host, port = details["http_options"]["host"], details["http_options"]["port"]
    if host in EVERY_INTERFACE:
        host = urlsplit(cluster.url).hostname
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def endpoint_health(cluster: Cluster) -> dict[str, Any] | None:
    """As Ray Serve sees it, which is known even while no replica answers."""
    if (application := _application(cluster)) is None:
        return None
    deployments = application["deployments"].values()
    return {
        "status": application["status"],
        "message": " ".join(filter(None, [application["message"], *(each["message"] for each in deployments)])),
        "replicas": dict(Counter(replica["state"] for each in deployments for replica in each["replicas"])),
    }


def served_models(url: str) -> list[dict[str, Any]] | None:
    """None if the endpoint does not answer."""
    with suppress(httpx.HTTPError, ValueError):
        return list(httpx.get(f"{url}/models", timeout=5, trust_env=False).raise_for_status().json())
    return None


def servable(references: Sequence[str], outside: bool, say: Callable[[str], None] = print) -> list[str]:
    """Checks the models, and names them so that a Ray job finds them. Aliases stay aliases, to be followed."""

    def checked(reference: str) -> str:
        if outside and reference.startswith("/") and not Path(reference).exists():
            return reference  # a folder that only the cluster has
        model = locate_model(reference)
        if (ancestor := model.description.ancestor) and ancestor.licence_notice:
            say(ancestor.licence_notice)
        return reference if model.version else model.pinned

    return list(dict.fromkeys(map(checked, references)))


def serve_models(cluster: Cluster, references: Sequence[str], settings: EndpointSettings) -> str:
    """Makes these the served set, and returns the URL once they answer."""
    with _one_change():
        present = _present(cluster)
        if present and present.settings.key and not (settings.key or settings.allow_unauthenticated):
            raise BadInput(f"The endpoint has a key. Set {KEY_VARIABLE}, or give {OPT_OUT_FLAG} to take the key off.")
        # An address that is no longer in use is an option like the others, and is replaced.
        listening = present if cluster.serve_details().get("http_options") else None
        return _deploy(cluster, [Member(reference=each) for each in references], settings, listening)


def add_model(cluster: Cluster, reference: str, say: Callable[[str], None] = print) -> str:
    """Serves it after the others, which keep their options and keys. The submitter's key is accepted too."""
    with _one_change():
        application, present = _application(cluster), _present(cluster)
        if application and (application["source"] == "declarative" or not present):
            raise BadInput(f"The endpoint was deployed from a Serve config file. Add {reference} to it there.")
        if present and cluster.embedded:
            present.check_registry()
        # One that is being served must stay, or else nothing changes.
        is_serving = application is not None and application["status"] != "DEPLOY_FAILED"
        members = {
            each.reference.removesuffix("@champion"): each.model_copy(
                update={"is_optional": bool(each.problem) or not is_serving}
            )
            for each in (present.members if present else ())
        }
        members[reference.removesuffix("@champion")] = Member(reference=reference)
        ordered = [members[name] for name in sorted(members, key=lambda name: name.partition("/")[0] == TOY_MODEL)]
        before = present.settings if present else EndpointSettings()
        settings = before.with_key(_adders_key(present, say))
        url = _deploy(cluster, ordered, settings, present)
    if present and settings.keys != before.keys:
        effect = "accepts your key too" if before.key else "needs your key, for its other models too"
        say(f"The endpoint now {effect}, as {KEY_VARIABLE} was set.")
    _say_what_answers_first(url, reference.removesuffix("@champion"), say)
    return url


def _adders_key(present: ServedSet | None, say: Callable[[str], None]) -> KeyDigest | None:
    if DIGEST_VARIABLE not in os.environ:
        return _users_key_among(present)
    own, endpoints = (digest and KeyDigest(**digest) for digest in json.loads(os.environ[DIGEST_VARIABLE]))
    if not present:  # a new endpoint still gets the key that the nodes may have
        return own or users_key_digest()
    if own and present.settings.key not in (None, endpoints):  # perhaps to revoke this one
        say("The endpoint's key was set after this job was submitted, so that key applies.")
        return None
    return own or None


def _say_what_answers_first(url: str, name: str, say: Callable[[str], None]) -> None:
    pairs = {
        each["name"]: {
            (Language.of(s), Language.of(t)) for g in each["directions"] for s in g["sources"] for t in g["targets"]
        }
        for each in served_models(url) or []
    }
    first = next((other for other, own in pairs.items() if own & pairs.get(name, set())), name)
    if first != name:
        say(f"Requests without `model` still go to {first}. To change that, give {name} first to `transduce serve`.")


def adding_environment(cluster: Cluster) -> dict[str, str]:
    """What a job needs from its submitter to call `add_model`."""
    present = _present(cluster)
    digests = _users_key_among(present), present.settings.key if present else None
    members = present.members if present else ()
    storage = storage_environment(*(Location(each.reference) for each in members))
    return storage | {DIGEST_VARIABLE: json.dumps([digest and asdict(digest) for digest in digests])}


def restore_endpoint(cluster: Cluster, say: Callable[[str], None] = lambda text: None) -> None:
    """Has the embedded stack serve what it served before it went down, and does not wait for that."""
    try:
        if cluster.embedded and remembered():
            with suppress(Timeout), _one_change().acquire(timeout=0):
                _restore(cluster, say)
    except (BadInput, WorkFailed) as error:
        say(f"The endpoint was not restored. {error}")


def wait_for_restoration(cluster: Cluster, say: Callable[[str], None]) -> None:
    for starts_left in reversed(range(MAX_STARTS)):
        try:
            for watcher in live_watchers(cluster) if cluster.embedded else []:
                wait_until_ready(cluster, watcher.submission_id)
            return
        except (BadInput, WorkFailed) as error:
            if not (starts_left and isinstance(error, WatcherLost)):
                say(f"The endpoint was not restored. {error}")
                return
            restore_endpoint(cluster, say)


def _one_change() -> FileLock:
    """Of two that add a model at once, the second must see the first's."""
    return FileLock(transduce_home() / ".endpoint.lock")


def _present(cluster: Cluster) -> ServedSet | None:
    if cluster.embedded and (served := remembered()):
        return served
    served = newest_set(cluster) if _application(cluster) else None
    return served and served.model_copy(update={"mlflow": registry_in_use()})


def _users_key_among(present: ServedSet | None) -> KeyDigest | None:
    """The endpoint's own digest of it, if it has one, so that the same key is not added again and again."""
    key, known = users_key(), present.settings.keys if present else ()
    return next((digest for digest in known if digest.accepts(key)), KeyDigest.of(key)) if key else None


def _restore(cluster: Cluster, say: Callable[[str], None]) -> None:
    served, application = remembered(), _application(cluster)
    if not served or live_watchers(cluster) or (application and application["status"] != "DEPLOY_FAILED"):
        return
    served.check_registry()
    members = tuple(each.model_copy(update={"is_optional": True}) for each in served.members)
    settings = _placed(cluster, served.settings, served)
    start_watcher(cluster, served.model_copy(update={"members": members, "settings": settings}))
    say(f"Restoring the endpoint ({', '.join(each.reference for each in members)})...")


def _deploy(cluster: Cluster, members: list[Member], settings: EndpointSettings, present: ServedSet | None) -> str:
    served = ServedSet(members=tuple(members), settings=_placed(cluster, settings, present), mlflow=registry_in_use())
    earlier = [watcher.submission_id for watcher in live_watchers(cluster)]
    # One that is still restoring the endpoint would compete with ours.
    restoring = [each for each in earlier if cluster.embedded and not is_ready(cluster, each)]
    was_serving = _application(cluster) is not None and not restoring
    for submission_id in restoring:
        cluster.stop(submission_id)
    try:
        _run_watcher(cluster, served)
    except BaseException:
        if not was_serving:
            _take_down(cluster)
            with suppress(BadInput, WorkFailed):
                if cluster.embedded:
                    _restore(cluster, lambda text: None)
        raise
    for submission_id in earlier:
        cluster.stop(submission_id)
    return str(endpoint_url(cluster))


def _run_watcher(cluster: Cluster, served: ServedSet) -> None:
    for starts_left in reversed(range(MAX_STARTS)):
        submission_id = start_watcher(cluster, served)
        try:
            wait_until_ready(cluster, submission_id)
            return
        except BaseException as error:
            cluster.stop(submission_id)
            if not (starts_left and isinstance(error, WatcherLost)):
                raise


def _placed(cluster: Cluster, settings: EndpointSettings, present: ServedSet | None) -> EndpointSettings:
    """With the address that Ray Serve will really listen on: once started, it keeps the one that it has."""
    before = present.settings if present else EndpointSettings()
    host, port = settings.host or before.host or LOOPBACK, settings.port or before.port
    is_movable = settings.is_port_movable if settings.port else before.is_port_movable or not before.port
    if running := cluster.serve_details().get("http_options"):
        host, port = running["host"], running["port"]
        if settings.host not in (None, host) or not (is_movable or settings.port in (None, port)):
            raise BadInput(
                f"Ray Serve already listens on {host}, port {port}, and cannot move while it runs. "
                "Leave out --host and --port, or first run: transduce serve --stop"
            )
    check_exposure(host, settings.key, settings.allow_unauthenticated)
    port = port or USUAL_PORTS["endpoint"]
    if cluster.embedded and not running:
        port = _open_port(host, free_port(port) if is_movable else port)
    if cluster.embedded and settings.gpus_per_replica and not any(node.get("GPU") for node in cluster.nodes()):
        raise BadInput("--gpus-per-replica needs a GPU, and Ray has found none on this machine.")
    if settings.gpus_per_replica and (faults := gpu_faults(cluster, cluster.nodes())[0]):
        raise BadInput(f"{faults}\nTo serve on CPUs, leave out --gpus-per-replica.")
    address = {"host": host, "port": port, "is_port_movable": is_movable}
    return settings.model_copy(
        update=address | {"reserve_cpus": not cluster.embedded, "is_remembered": cluster.embedded}
    )


def _open_port(host: str, port: int) -> int:
    """Ray's proxy would retry an address that it cannot have for minutes."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from error
    return port


def stop_serving(cluster: Cluster | None) -> bool:
    """Returns whether there was an endpoint, or one to restore. None is the embedded stack while it is down."""
    if cluster and not cluster.embedded:
        return _take_down(cluster)
    # Before, so that no other command restores it meanwhile, and after, since its watcher writes until it has ended.
    return any([forget(), cluster and _take_down(cluster), forget()])


def _take_down(cluster: Cluster) -> bool:
    for watcher in live_watchers(cluster):
        cluster.stop(watcher.submission_id)
    details = cluster.serve_details()
    applications = details.get("applications") or {}
    # A start that was interrupted may have left Ray Serve holding the port.
    if APPLICATION not in applications and not (watchers(cluster) and details.get("http_options") and not applications):
        return False
    submission_id = f"serve-stop-{uuid.uuid4().hex[:12]}"
    cluster.submit(submission_id, "serve", ["--stop"])
    attempt = cluster.wait(submission_id, DEPLOY_SECONDS)
    if attempt is None or attempt.status != "SUCCEEDED":
        raise WorkFailed(f"The endpoint could not be stopped. See the Ray job {submission_id} at {cluster.url}.")
    return True
