"""Whatever placements the compiler picks, a program computes what NumPy does, with no race."""

import pytest

from block.random_blocks import check


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_random_programs_agree_with_numpy(first, device, tmp_path):
    for seed in range(first, first + 20):
        check(seed, device, tmp_path)
