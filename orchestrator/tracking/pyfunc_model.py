"""Copied into each logged model, where `mlflow.pyfunc.load_model` runs it."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class TranslationModel(PythonModel):
    # MLflow would otherwise build an input schema from the annotations below.
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        import workers

        self.translator = workers.load(context.artifacts["model"])

    def predict(self, context: Any, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """Takes a string, a list, array or series of strings, or a table with one column or one named `text`."""
        if hasattr(model_input, "columns") or isinstance(model_input, dict):
            columns = list(model_input)
            if len(columns) != 1 and "text" not in columns:
                raise ValueError("Give a table with one column, or with a column named 'text'.")
            model_input = model_input["text" if "text" in columns else columns[0]]
        return self.translator.translate([model_input] if isinstance(model_input, str) else list(model_input))


set_model(TranslationModel())
