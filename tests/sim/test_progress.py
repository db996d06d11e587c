"""A long launch says how far it has come."""

import io
import sys

import numpy as np
import pytest

import tegula
from tegula import _frameworks

# The second block never ends.
ENDLESS = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry endless(.param .u64 unused) {
    .reg .pred p; .reg .b32 count;
    setp.eq.u32 p, %ctaid.x, 1;
    again: add.u32 count, count, 1; @p bra again;
}"""


class ImpatientTerminal(io.StringIO):
    """Its user presses Ctrl-C on seeing the first line."""

    def isatty(self):
        return True

    def flush(self):
        if self.getvalue().endswith(" s"):
            raise KeyboardInterrupt


def test_a_terminal_shows_a_line_and_loses_it_when_the_launch_ends(monkeypatch):
    kernel = tegula.load_ptx(ENDLESS)["endless"]
    monkeypatch.setattr(sys, "stderr", terminal := ImpatientTerminal())
    with pytest.raises(KeyboardInterrupt):
        kernel.launch(np.zeros(1), grid=2, block=1)
    erase = "\r\x1b[K"
    assert terminal.getvalue() == f"{erase}simulating `endless`: 1 of 2 blocks after 1 s{erase}"


def test_a_log_gets_a_line_every_ten_seconds(capsys):
    for seconds in range(1, 31):
        _frameworks.show_progress("slow", 100 * seconds, 3000, seconds)
    assert capsys.readouterr().err.splitlines() == [
        "simulating `slow`: 1,000 of 3,000 blocks after 10 s",
        "simulating `slow`: 2,000 of 3,000 blocks after 20 s",
    ]
