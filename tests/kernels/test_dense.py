import numpy as np
import pytest
import torch

from modfact.kernels.dense import times


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("one_row", [False, True])
@pytest.mark.parametrize(
    ("copies", "rows", "depth", "width"),
    [(1, 1, 1, 32), (3, 7, 129, 96), (2, 64, 300, 20), (1, 700, 64, 192), (2, 64, 700, 192)],
)
def test_times_equals_numpys(monkeypatch, onednn, transposed, one_row, copies, rows, depth, width):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    for module in "dense", "products":
        monkeypatch.setattr(f"modfact.kernels.{module}.ONEDNN", onednn)
    # Sums of small whole numbers are exact in any order.
    left, right, start = (
        np.random.default_rng(0).integers(-3, 4, (copies, *shape)).astype(np.float32)
        for shape in [(rows, depth), (depth, width), (1 if one_row else rows, width)]
    )
    left = left.mT.copy().mT if transposed else left
    assert np.array_equal(times(left, right, start), start + left @ right)
