"""The first call of a tuned kernel has the effect of one launch. Only Triton has a tuner."""

import numpy as np

import tegula.triton.language as tl
from faults.launching import zeros
from tegula import triton


def test_an_atomic_sum_holds_none_of_the_trials(device):
    configs = [triton.Config({"BLOCK": size}) for size in (64, 128, 256)]

    @triton.autotune(configs, key=["count"], cache_results=False)
    @triton.jit
    def total(x, out, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.atomic_add(out, tl.sum(tl.load(x + at, mask=at < count, other=0)))

    x, out = device.array(np.ones(1000, np.int32)), zeros(device, 1)
    # The second call has another key, and so trials that start from a sum.
    for count, expected in ((1000, 1000), (500, 1500)):
        total[lambda meta: (triton.cdiv(meta["count"], meta["BLOCK"]),)](x, out, count)
        assert device.numpy(out)[0] == expected
    assert total.best_config in configs
