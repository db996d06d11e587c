"""Tegula under `torch.compile`. Plain launches and `tegula.ops` need nothing from here."""

from ._launches import custom_op

__all__ = ["custom_op"]
