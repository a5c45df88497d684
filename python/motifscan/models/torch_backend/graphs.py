"""CUDA graphs. A training step is hundreds of short kernels, whose launches take most of its time."""

from collections.abc import Callable

import torch

type TrainingStep = Callable[[torch.Tensor, int], None]


class GraphedStep:
    """Replays `step(rows, width)` from one graph per `width`. All `rows` must have one shape."""

    def __init__(self, step: TrainingStep, batch_size: int, device: torch.device) -> None:
        self._step = step
        self._rows = torch.empty(batch_size, dtype=torch.long, device=device)
        self._stream = torch.cuda.Stream(device)
        # No tensor in the pool outlives its step, so the graphs can share it in any order.
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def __call__(self, rows: torch.Tensor, width: int) -> None:
        self._rows.copy_(rows)
        if width in self._graphs:
            self._graphs[width].replay()
            return
        # This eager step allocates the optimizer's state. Capturing then executes nothing.
        with torch.cuda.device(rows.device):
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(self._rows, width)
            self._graphs[width] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graphs[width], self._memory_pool, self._stream):
                self._step(self._rows, width)


def round_up_width(width: int) -> int:
    """Round up to four significant bits, which limits the graphs to 8 per doubling of `width`."""
    unit = 1 << max(width.bit_length() - 4, 0)
    return -(-width // unit) * unit
