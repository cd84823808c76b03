"""The only package that knows MLflow. It uses clients with explicit run ids, never MLflow's process-wide state."""

import os

QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

# MLflow reads these when it is imported. Its default retries would keep a user waiting minutes for a wrong address.
for _name, _value in (QUIET_MLFLOW | {"MLFLOW_LOGGING_LEVEL": "ERROR", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}).items():
    os.environ.setdefault(_name, _value)


def is_mlflow_error(error: Exception) -> bool:
    """By name, so that asking does not import MLflow."""
    return any(kind.__name__ == "MlflowException" for kind in type(error).__mro__)
