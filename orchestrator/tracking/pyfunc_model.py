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
        """Takes a string, a list, array or series of strings, or a table with one column or one named `text`.

        For a model of several directions, the table says each row's in the columns `source` and `target`.
        """
        if hasattr(model_input, "columns") or isinstance(model_input, dict):
            columns = list(model_input)
            if len(columns) != 1 and "text" not in columns:
                raise ValueError("Give a table with one column, or with a column named 'text'.")
            if "text" in columns and len(self.translator.directions.fitting()) > 1:
                return self._by_direction(model_input)
            model_input = model_input["text" if "text" in columns else columns[0]]
        return self.translator.translate([model_input] if isinstance(model_input, str) else list(model_input))

    def _by_direction(self, table: Any) -> list[str]:
        texts = list(table["text"])
        sides = (table[side] if side in table else [None] * len(texts) for side in ("source", "target"))
        directions = list(zip(*sides, strict=True))
        translations = {}
        for source, target in set(directions):
            own = [text for text, direction in zip(texts, directions, strict=True) if direction == (source, target)]
            translations[source, target] = iter(self.translator.translate(own, source=source, target=target))
        return [next(translations[direction]) for direction in directions]


set_model(TranslationModel())
