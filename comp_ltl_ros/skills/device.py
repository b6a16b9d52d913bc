"""Chooses where the networks run, and makes small work quick on a GPU."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.skills.networks import infer

GRAPH_ROWS = 32  # more than a control step ever asks about at once


def choose_device(name: str) -> torch.device:
    """Return the device for `auto`, `cpu` or `cuda`. `auto` takes a GPU only if torch can work on it."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device must be auto, cpu or cuda, not {name}")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device; use the device cpu or auto")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        probe = torch.ones(2, 2, device="cuda")
        (probe @ probe).cpu()
    except RuntimeError as error:  # this torch has no kernels for the GPU, or its memory is taken
        cause = f"torch cannot use the GPU ({str(error).splitlines()[0]})"
        if name == "cuda":
            raise InputError(f"{cause}; use the device cpu or auto") from error
        logging.getLogger(__name__).warning("%s, so the skills use the CPU", cause)
        return torch.device("cpu")
    return torch.device("cuda")


def captured(work: Callable[[], None]) -> Callable[[], None]:
    """Return a function that replays the work as a CUDA graph, with one launch for all its kernels."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # libraries set themselves up on first use, which cannot be captured
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # other threads may use the GPU too
        work()
    return graph.replay


class CudaInference:
    """Runs networks on the GPU, from numpy rows to numpy outputs.

    For a few rows, launching the kernels one by one would take far longer than running them. So the copy to
    the GPU, the layers and the copy back are one graph, on buffers of a fixed size.
    """

    def __init__(self, layers: Sequence[tuple[Tensor, Tensor]]) -> None:
        (count, inputs, _), outputs = layers[0][0].shape, layers[-1][0].shape[-1]
        rows = torch.zeros(GRAPH_ROWS, inputs, pin_memory=True)
        results = torch.zeros(count, GRAPH_ROWS, outputs, pin_memory=True)
        self._layers, self._rows, self._results = layers, rows.numpy(), results.numpy()

        def run() -> None:
            results.copy_(infer(layers, rows.cuda(non_blocking=True)), non_blocking=True)

        self._replay = captured(run)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) > GRAPH_ROWS:
            return infer(self._layers, torch.from_numpy(rows).cuda()).cpu().numpy()
        self._rows[: len(rows)] = rows
        self._replay()
        torch.cuda.current_stream().synchronize()
        return self._results[:, : len(rows)].copy()
