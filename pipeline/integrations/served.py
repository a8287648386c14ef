"""A registered model's code. MLflow stores this file and runs it, so nothing is pickled."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from pipeline.data.images import decode_photo
from pipeline.data.parsing import decode_labels
from pipeline.data.reading.keypoints import parse_openpose
from pipeline.errors import UserError
from pipeline.inference.model import Model


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = Model.load(context.artifacts["model"])

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        seed = (params or {}).get("seed", 0)
        try:
            images = [self._transfer(row.dropna(), seed) for _, row in model_input.iterrows()]
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame({"image": images})

    def _transfer(self, row: pd.Series, seed: int) -> bytes:
        if absent := {"source", "pose"} - set(row.index):
            raise UserError(f"Each record needs {' and '.join(sorted(absent))}.")
        photo = decode_photo(row["source"], "source")
        poses = {
            key: parse_openpose(row[key], key) for key in ("pose", "source_pose") if key in row
        }
        parsing = row.get("source_parsing")
        labels = None if parsing is None else decode_labels(parsing, "source_parsing", photo.size)
        result = self.model.transfer(photo, source_parsing=labels, seed=seed, **poses)
        return self.model.png(result.image)


set_model(ServedModel())
