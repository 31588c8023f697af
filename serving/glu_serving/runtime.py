"""ONNX Runtime, with its telemetry off, and sessions that run where they were asked to."""

import contextlib
import ctypes
import io
import os

from .bundle import WEIGHTS, Bundle
from .errors import GluError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when it starts; its official wheels report use by default

import onnxruntime as ort

_CUDA = "CUDAExecutionProvider"
_cuda_processes: set[int] = set()  # this one and its ancestors by fork, if they have used CUDA


def cpu_session(bundle: Bundle, threads: int) -> ort.InferenceSession:
    """A session that spreads each call over `threads` threads."""
    try:
        return ort.InferenceSession(
            bundle.graph, _options(bundle, threads), ["CPUExecutionProvider"], enable_fallback=0
        )
    except MemoryError:
        raise
    except Exception as error:  # its errors have no narrower base class
        raise GluError(f"ONNX Runtime {ort.__version__} cannot load this bundle: {one_line(error)}") from None


def has_cuda_build() -> bool:
    """Whether onnxruntime-gpu is installed. That says nothing about a GPU or its libraries."""
    return _CUDA in ort.get_available_providers()


def has_driver() -> bool:
    """Whether NVIDIA's driver library loads."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def check_not_forked() -> None:
    """Refuse to touch CUDA in the fork of a process that has used it, where it would fail obscurely or hang."""
    if _cuda_processes - {os.getpid()}:
        raise GluError(
            "this process is a fork of one that had loaded a model on the GPU, and CUDA does not survive a fork. "
            "Load the model only after forking (in gunicorn, without --preload), or start processes with spawn."
        )


def cuda_session(bundle: Bundle, gpu: int = 0) -> ort.InferenceSession:
    """A session on the GPU of this number, or an error with the cause. Left alone, ONNX Runtime uses the CPU."""
    check_not_forked()
    if bundle.precision == "int8":
        raise GluError("int8 bundles are for CPUs; export with --fp16 for a GPU.")
    if not has_cuda_build():
        raise GluError("the installed onnxruntime is the CPU build. Uninstall it, then install onnxruntime-gpu.")
    if not has_driver():
        raise GluError("this machine has no NVIDIA driver, or this container was started without the GPU.")
    with contextlib.redirect_stdout(io.StringIO()) as printed:  # it prints the libraries that fail to load
        ort.preload_dlls()
    failures = [line for line in printed.getvalue().splitlines() if line.startswith("Failed to load")]
    # TF32 keeps 10 bits, which would break the 1e-4 parity of fp32.
    provider = (_CUDA, {"device_id": str(gpu), "use_tf32": "0"})
    try:
        session = ort.InferenceSession(bundle.graph, _options(bundle, 1), [provider], enable_fallback=0)
    except Exception as error:
        raise GluError(one_line(error)) from None
    if _CUDA not in session.get_providers():
        cause = failures[0] if failures else "ONNX Runtime could not start its CUDA provider"
        raise GluError(f'{cause}. For the CUDA libraries, run: pip install "onnxruntime-gpu[cuda,cudnn]"')
    _cuda_processes.add(os.getpid())
    return session


def one_line(error: Exception) -> str:
    """An ONNX Runtime error's message."""
    message = " ".join(str(error).split())
    if "no kernel image" in message:
        return f"onnxruntime-gpu {ort.__version__} has no code for this model of GPU. It says: {message}"
    return message


def _options(bundle: Bundle, threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = threads > 1  # a plan for each shape of batch saves latency, and nothing in bulk
    options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")  # then idle threads sleep
    options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
    options.add_external_initializers_from_files_in_memory([WEIGHTS], [bundle.weights], [len(bundle.weights)])
    return options
