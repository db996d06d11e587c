"""Lets the examples take NumPy arrays, which go to the simulator, as well as PyTorch's tensors."""


def strides(x):
    """In elements."""
    return x.stride() if hasattr(x, "stride") else tuple(step // x.itemsize for step in x.strides)


def address(x):
    return x.data_ptr() if hasattr(x, "data_ptr") else x.ctypes.data


def random(*shape, dtype="float16"):
    import torch

    return torch.randn(*shape, device="cuda").to(getattr(torch, dtype))


def compare(name, result, expected, tolerance=1e-2):
    error = float((result.float() - expected.float()).norm() / expected.float().norm())
    print(f"{name}: relative error {error:.1e}")
    if not error < tolerance:
        raise SystemExit(f"{name} is wrong")
