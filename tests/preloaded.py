"""What the server of `tests.forks` imports. Only libraries: each fork imports the product afresh.

Ray and DeepSpeed are left out, since they read settings at import that differ between forks.
"""

import gc
import importlib
import os
import sys

LIBRARIES = """
    ctranslate2 fastapi httpx hypothesis mlflow.pyfunc mlflow.store.model_registry.sqlalchemy_store
    mlflow.store.tracking.sqlalchemy_store networkx pyarrow.fs pydantic pytest rich.progress rich.table ruamel.yaml
    sacrebleu sacremoses safetensors.torch scipy.optimize sentencepiece torch._dynamo torch._inductor.lowering typer
"""

gc.disable()
# A pool of threads would not survive a fork.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
importlib.import_module("orchestrator.tracking")  # sets what MLflow reads at import
for name in LIBRARIES.split():
    importlib.import_module(name)
del sys.modules["orchestrator.tracking"], sys.modules["orchestrator"]
gc.freeze()
gc.set_threshold(20_000)
gc.enable()
