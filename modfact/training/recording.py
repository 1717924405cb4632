"""Running a fixed computation on a GPU from a recording of its kernels.

An update is some hundreds of small kernels, which take longer to launch than to run.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from modfact.training.replay import Sample

type Function = Callable[[Sample], tuple[Tensor, ...]]


class Recording:
    """A CUDA graph of `function`, for samples shaped like `sample`.

    The function must never wait for a value, and other tensors that it reads may only change in
    place. Each call overwrites the results of the last.
    """

    def __init__(self, function: Function, sample: Sample) -> None:
        self.inputs, self.graph = sample.map(torch.clone), torch.cuda.CUDAGraph()
        with torch.cuda.device(sample.valid.device):
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            # Libraries set themselves up at their first call, which cannot be recorded.
            with torch.cuda.stream(stream):
                function(self.inputs)
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.results = function(self.inputs)

    def fits(self, sample: Sample) -> bool:
        return sample.valid.shape == self.inputs.valid.shape

    def __call__(self, sample: Sample) -> tuple[Tensor, ...]:
        for own, given in zip(self.inputs.tensors(), sample.tensors(), strict=True):
            own.copy_(given)
        self.graph.replay()
        return self.results
