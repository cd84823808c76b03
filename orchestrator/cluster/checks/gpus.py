"""Whether PyTorch can use a machine's GPUs. Ray counts every one that the driver lists, usable or not."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.cluster.checks import Finding

Version = tuple[int, int]

# By the major version of CUDA. Within one, any such driver runs any minor version.
OLDEST_DRIVER = {12: 525, 13: 580}
CUDA_12_WHEELS = "https://download.pytorch.org/whl/cu126"
SHARED_MEMORY = Path("/dev/shm")
MIN_SHARED_MEMORY_BYTES = 10**9


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: Version
    memory_bytes: int


@dataclass(frozen=True)
class GpuSetup:
    counted: int  # by Ray
    torch: str
    build: Version | None = None  # the CUDA that PyTorch was built for
    driver: Version | None = None  # the newest CUDA that the driver runs
    oldest_capability: Version = (0, 0)  # that the build has code for
    seen: tuple[Gpu, ...] = ()  # by PyTorch
    has_nccl: bool = False
    has_cublas_12: bool = False
    shared_memory_bytes: int = 0


def count_gpus() -> int:
    """As Ray would, if it were started from this process."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia

    present, visible = Nvidia.get_current_node_num_accelerators(), Nvidia.get_current_process_visible_accelerator_ids()
    return int(present if visible is None else min(present, len(visible)))


def read_setup(counted: int) -> GpuSetup:
    """Computes nothing, since that would take memory from a job that is using the GPUs."""
    import torch

    if not (counted and torch.version.cuda):
        return GpuSetup(counted, str(torch.__version__))
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    devices = map(torch.cuda.get_device_properties, range(torch.cuda.device_count() * torch.cuda.is_available()))
    built_for = [divmod(int(number), 10) for number in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))]
    return GpuSetup(
        counted,
        str(torch.__version__),
        build=(major, minor),
        driver=_driver_version(),
        oldest_capability=min(built_for, default=(0, 0)),
        seen=tuple(Gpu(each.name, (each.major, each.minor), each.total_memory) for each in devices),
        has_nccl=torch.distributed.is_nccl_available(),
        has_cublas_12=_library("libcublas.so.12") is not None,
        shared_memory_bytes=shutil.disk_usage(SHARED_MEMORY).total if SHARED_MEMORY.is_dir() else 0,
    )


def _library(name: str) -> ctypes.CDLL | None:
    with suppress(OSError):
        return ctypes.CDLL(name, os.RTLD_LOCAL)
    return None


def _driver_version() -> Version | None:
    version, driver = ctypes.c_int(), _library("libcuda.so.1")
    if driver is None or driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


def gpu_findings(setup: GpuSetup) -> Iterator[Finding]:
    """Up to the first problem, as each check rests on those before it."""
    if not setup.counted:
        yield Finding("gpus", "ok", "None, so jobs train on CPUs. The paper's presets need train.gpus_per_worker=0")
        return
    for check in (_driver, _devices, _nccl, _cublas):
        yield (finding := check(setup))
        if finding.level == "problem":
            return


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _install_torch(setup: GpuSetup, source: str = "") -> str:
    index = f" --index-url {source}" if source else ""
    return f"pip install --force-reinstall torch=={setup.torch.partition('+')[0]}{index}"


def _driver(setup: GpuSetup) -> Finding:
    if not setup.build:
        detail = f"PyTorch {setup.torch} was built without CUDA, so it cannot use the {setup.counted} GPU(s)"
        return Finding("driver", "problem", detail, f"Install a build for CUDA: {_install_torch(setup)}")
    if not setup.driver:
        remedy = "Install NVIDIA's driver, or add its folder to LD_LIBRARY_PATH. On GKE it is /usr/local/nvidia/lib64."
        return Finding("driver", "problem", "The driver's libcuda.so.1 cannot be loaded", remedy)
    detail = f"The driver runs CUDA {_dotted(setup.driver)}, and PyTorch {setup.torch} is for {_dotted(setup.build)}"
    if setup.driver[0] >= setup.build[0]:
        return Finding("driver", "ok", detail)
    oldest = OLDEST_DRIVER.get(setup.build[0])
    remedy = f"Install NVIDIA's driver {oldest} or later" if oldest else "Install a newer NVIDIA driver"
    other_build = f", or run: {_install_torch(setup, CUDA_12_WHEELS)}" if setup.driver[0] == 12 else "."
    return Finding("driver", "problem", detail, remedy + other_build)


def _devices(setup: GpuSetup) -> Finding:
    if len(setup.seen) < setup.counted:
        detail = f"Ray counts {setup.counted} GPU(s), and PyTorch can use {len(setup.seen)}"
        remedy = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES. After an update of the driver, restart the machine."
        return Finding("gpus", "problem", detail, remedy)
    if old := next((gpu for gpu in setup.seen if gpu.capability < setup.oldest_capability), None):
        detail = (
            f"The {old.name} has compute capability {_dotted(old.capability)}, "
            f"and this PyTorch needs {_dotted(setup.oldest_capability)}"
        )
        remedy = f"Leave it out of CUDA_VISIBLE_DEVICES, or run: {_install_torch(setup, CUDA_12_WHEELS)}"
        return Finding("gpus", "problem", detail, remedy)
    kinds = dict.fromkeys(setup.seen)
    listed = (f"{setup.seen.count(gpu)} × {gpu.name} with {gpu.memory_bytes / 1e9:.0f} GB" for gpu in kinds)
    return Finding("gpus", "ok", ", ".join(listed))


def _nccl(setup: GpuSetup) -> Finding:
    if not setup.has_nccl:
        remedy = f"On Linux, install the usual build: {_install_torch(setup)}"
        return Finding("nccl", "problem", f"PyTorch {setup.torch} was built without NCCL", remedy)
    if setup.counted > 1 and setup.shared_memory_bytes < MIN_SHARED_MEMORY_BYTES:
        detail = f"{SHARED_MEMORY} has {setup.shared_memory_bytes / 1e6:.0f} MB, which several GPUs may exhaust"
        return Finding("nccl", "warning", detail, "Start the container with --shm-size=8g.")
    return Finding("nccl", "ok", "PyTorch has it")


def _cublas(setup: GpuSetup) -> Finding:
    if setup.has_cublas_12:
        return Finding("cublas", "ok", "CTranslate2 finds cuBLAS 12")
    remedy = "Run `pip install nvidia-cublas-cu12`, and add its nvidia/cublas/lib to LD_LIBRARY_PATH."
    return Finding("cublas", "warning", "Without cuBLAS 12, PyTorch translates on a GPU in CTranslate2's place", remedy)
