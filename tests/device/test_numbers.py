"""The narrow floats round as ml_dtypes does, on the host and on the device."""

import ml_dtypes
import numpy as np

TYPES = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "tf32"]
RESULT = np.dtype([("bits", "u4"), ("floats", "f4", 4)])


def rounded(values, dtype):
    if dtype == "tf32":
        nearest = ((values.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
        return np.where(np.isnan(values), values, nearest)
    if np.dtype(dtype).itemsize == 1:
        largest = float(ml_dtypes.finfo(dtype).max)
        values = np.clip(values, -largest, largest)
    return values.astype(dtype)


def test_conversions_and_arithmetic_round_once(run, tmp_path):
    # Every exponent, with the ties of each type and their neighbours.
    fractions = [0, 0x7FFFFF, *(k << bit for bit in (12, 15, 19, 20, 22) for k in (1, 3))]
    heads = np.arange(512, dtype=np.uint32)[:, None, None] << 23
    bits = heads + np.uint32(fractions)[:, None] % (1 << 23) + np.uint32([0, 1, 0xFFFFFFFF])
    random = np.random.default_rng(0).normal(0, 30, 4096).astype(np.float32)
    values = np.concatenate([bits.reshape(-1).view(np.float32), random])
    values[np.isnan(values)] = np.nan
    values.tofile(tmp_path / "in")
    run("tests/device/programs/numbers.cu", tmp_path / "in", tmp_path / "out")

    for side in np.fromfile(tmp_path / "out", RESULT).reshape(2, len(TYPES), -1):
        for dtype, found in zip(TYPES, side, strict=True):
            with np.errstate(all="ignore"):
                narrow = rounded(values, dtype)
                a = narrow.astype(np.float32)
                b = np.roll(a, -7)
                results = [rounded(x, dtype).astype(np.float32) for x in (a, a + b, a * b, -a / b)]
            numbers = ~np.isnan(a)
            expected_bits = narrow.view(f"u{narrow.itemsize}")
            np.testing.assert_array_equal(
                found["bits"][numbers], expected_bits[numbers], str(dtype)
            )
            np.testing.assert_array_equal(found["floats"], np.stack(results, 1), str(dtype))
