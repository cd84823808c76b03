"""The only package that knows MLflow. It uses clients with explicit run ids, never MLflow's process-wide state."""

import os

QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

_CLIENT_SETTINGS = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # The default would keep a user waiting minutes for a wrong address.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}

# MLflow reads some of these when it is imported.
for _name, _value in (QUIET_MLFLOW | _CLIENT_SETTINGS).items():
    os.environ.setdefault(_name, _value)


def is_mlflow_error(error: Exception) -> bool:
    """By name, so that asking does not import MLflow."""
    return any(kind.__name__ == "MlflowException" for kind in type(error).__mro__)
