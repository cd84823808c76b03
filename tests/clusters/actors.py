"""Finds a job's workers through Ray's state API."""

import psutil

ACTORS = "/api/v0/actors?limit=10000"


def live_actors(reply, kind):
    actors = reply.json()["data"]["result"]["result"]
    return [each for each in actors if each["class_name"].startswith(kind) and each["state"] == "ALIVE"]


def train_workers(reply):
    return [psutil.Process(each["pid"]) for each in live_actors(reply, "RayTrainWorker")]


def engines(reply):
    return live_actors(reply, "MapWorker")
