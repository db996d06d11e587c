"""The order of kernels that are launched with `launch_pdl=True`."""

from ....._native import intrinsic


def gdc_wait() -> None:
    """Waits until the kernel before this one has ended, and its writes can be seen."""
    intrinsic("griddepcontrol", modifiers=["wait"])


def gdc_launch_dependents() -> None:
    """Lets the next kernel start, once every program has got here."""
    intrinsic("griddepcontrol", modifiers=["launch_dependents"])
