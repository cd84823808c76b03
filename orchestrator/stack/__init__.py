"""The embedded Ray, MLflow and dashboard."""
