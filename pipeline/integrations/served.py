"""A registered model's code. MLflow stores this file and runs it, so nothing is pickled."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from pipeline.errors import UserError
from pipeline.inference.model import Model
from pipeline.inference.requests import answer


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # Torch already uses every core. With one thread, requests at once take no more memory.
        self.worker = ThreadPoolExecutor(1)
        self.model = self.worker.submit(Model.load, context.artifacts["model"]).result()

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        seed = (params or {}).get("seed", 0)
        try:
            answers = self.worker.submit(answer, self.model, _records(model_input), seed)
            return pd.DataFrame(answers.result())
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _records(given: object) -> list[dict[str, Any]]:
    if isinstance(given, pd.DataFrame):
        return given.to_dict("records")
    if isinstance(given, list) and all(isinstance(record, dict) for record in given):
        # MLflow makes an array of each value that comes under `inputs`.
        return [
            {key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in record.items()}
            for record in given
        ]
    raise UserError("Give a list of records: over HTTP, as dataframe_records.")


set_model(ServedModel())
