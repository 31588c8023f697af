"""Which device trains, in which precision, and how many tokens it takes at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from glu_fast._support.progress import track
from glu_serving.cores import core_count
from glu_serving.errors import GluError
from glu_serving.windows import Windows


def choose_device(asked: str) -> str:
    """CUDA when it is present, unless the CPU is asked for."""
    if asked == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise GluError(f"CUDA was asked for, but PyTorch {torch.__version__} {cause}. Use --device cpu.")
    return "cuda" if asked != "cpu" and torch.cuda.is_available() else "cpu"


def choose_precision(asked: str, device: str) -> str:
    """bf16 where the hardware has instructions for it; else fp16 on a GPU with tensor cores, else fp32."""
    if asked == "fp16" and device == "cpu":
        raise GluError("fp16 training needs a GPU. On a CPU use bf16 or fp32.")
    if asked != "auto":
        return asked
    if device == "cuda":
        major = torch.cuda.get_device_capability()[0]
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context that computes in this precision."""
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(device.type, dtype, enabled=precision != "fp32")


@contextmanager
def steady_kernels() -> Iterator[None]:
    """Keep PyTorch to the container's cores, and leave cuDNN out of attention.

    On an H100 and later PyTorch prefers cuDNN, which builds a plan for each new shape, and our batches have many.
    """
    torch.set_num_threads(min(torch.get_num_threads(), core_count()))
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def precision_for(model: torch.nn.Module, precision: str, device: str) -> str:
    """cuDNN runs recurrent layers in fp16 under any autocast, and fp16 needs its loss scaled."""
    recurrent = any(isinstance(module, torch.nn.RNNBase) for module in model.modules())
    return "fp16" if recurrent and device == "cuda" and precision == "bf16" else precision


def windows_at_once(device: torch.device, size: tuple[int, int], length: int) -> int:
    """How many windows' activations may be kept for a backward pass: about a third of a GPU's memory, or 2 GB."""
    memory = torch.cuda.get_device_properties(device).total_memory // 3 if device.type == "cuda" else 2 * 2**30
    width, layers = size
    attention = min(length, 512) / 160  # its weights grow with the square of the length
    return max(1, int(memory / (80 * width * layers * length * (1 + attention))))


def tensors(windows: Windows, rows: np.ndarray, device: torch.device) -> dict[str, Tensor]:
    """These windows as a model's arguments."""
    return {name: torch.from_numpy(array).to(device, non_blocking=True) for name, array in windows.padded(rows).items()}


@torch.no_grad()
def window_logits(model: Any, windows: Windows, share: slice = slice(None)) -> np.ndarray:
    """The logits of every window. A training process computes only its `share` of the batches, and leaves zeros."""
    device = next(model.parameters()).device
    batches = list(windows.batches(16_384 if device.type == "cuda" else 1024))[share]
    logits = np.zeros((len(windows), model.output.out_features), np.float32)
    with steady_kernels():
        for rows in track(batches, "Scoring", len(batches)):
            logits[rows] = model(**tensors(windows, rows, device)).float().cpu().numpy()
    return logits
