"""A lawful program for each seed."""

from .block_programs import BlockProgram
from .dot_programs import DotProgram
from .reference import evaluate
from .thread_programs import ThreadProgram
from .tree import Unlawful, harmless


def generate(seed):
    """The program and the reference's run of it. What has no single meaning is cut out.

    Only seeds that are 0 or 1 modulo 8 use far memory, so most of 8 processes need none.
    """
    kind = DotProgram if seed % 24 in (2, 11, 20) else BlockProgram if seed % 2 else ThreadProgram
    program = kind(seed, seed % 8 < 2).program()
    while True:
        program = program.trimmed()
        try:
            return program, evaluate(program)
        except Unlawful as unlawful:
            program = program.replaced(unlawful.node, harmless(unlawful.node))
