# One image for every node of a Ray cluster. PyTorch's Linux wheels bring CUDA, so the host needs only its driver.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget. The compiler builds our CPU kernels, and a small module of Triton's on a GPU.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /usr/src/transduce
# boto3 is for an MLflow that keeps its artifacts in S3 and does not serve them itself.
# CTranslate2 needs cuBLAS 12 on a GPU, and PyTorch brings 13.
RUN pip install --no-cache-dir --constraint /usr/src/transduce/constraints.txt /usr/src/transduce boto3 nvidia-cublas-cu12

# GKE mounts the driver in /usr/local/nvidia, and tells neither the loader nor the shell.
ENV PATH=$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/lib/python3.11/site-packages/nvidia/cublas/lib

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray

# Ray asks the cloud metadata addresses where it runs unless this file exists, and posts one report unless the URL is none.
RUN echo 'provider: {type: local}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

CMD ["transduce", "--help"]
