"""Finds a run's workers through Ray's state API."""

import psutil

ACTORS = "/api/v0/actors?limit=10000"


def train_workers(reply):
    actors = reply.json()["data"]["result"]["result"]
    live = [each for each in actors if (each["class_name"], each["state"]) == ("RayTrainWorker", "ALIVE")]
    return [psutil.Process(each["pid"]) for each in live]
