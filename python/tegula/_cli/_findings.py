"""What the doctor reports about one part of the machine."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "absent", "warning", "error"]
    """Only an error fails the command. What is absent is optional."""
    summary: str
    advice: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
