"""The host's side of the row kernels: shapes a team to the rows, and launches it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _native, cute
from ._launch import Groups, Vectors, launch, merge_axes, merged_layout
from ._operands import FLOATS, Operand, refuse
from ._team import Plan

_SMALLEST_BLOCK = 64  # narrow rows share one
_REGISTERS = 65536  # of a multiprocessor
_RESERVED_BYTES = 8192  # of a block's shared memory, for its reductions and the driver


class Tuning(NamedTuple):
    """How a kernel likes its rows. It has a list of these, and the first that fits is taken."""

    threads: int  # the most that a team has in a block
    held: int  # the most 16-bit values of a row in a thread, or half as many float32; 0 to stream
    blocks: int = 1  # the most in a team
    stages: int = 0  # rows in shared memory; 0 to hold the row in registers
    turns: int = 1  # rows for a team; 0 for as few teams as fill the GPU
    registers: int = 64  # for a thread
    chunk: int = 16  # the 16-bit values that a thread works on at once


def float_rows(name: str, tensor: Any) -> Operand:
    operand = Operand(name, tensor)
    operand.require_type(FLOATS)
    if not operand.shape:
        refuse(f"`{name}` needs at least one axis")
    return operand


class Schedule(NamedTuple):
    plan: Plan
    teams: int

    def launch(
        self,
        kernel: Any,
        matrices: Sequence[Operand],
        per_row: Sequence[Operand] = (),
        per_column: Sequence[Operand | None] = (),
        others: Sequence[Any] = (),
        constants: tuple[Any, ...] = (),
    ) -> None:
        """Calls `kernel(plan, *matrices, *per_row, *per_column, *others, *constants)`.

        All axes but the matrices' last become one mode, there and in `per_row`, where a scalar
        stands for the same value in each row.
        """
        plan, first = self.plan, matrices[0]
        varying = [each for each in (*matrices, *per_row) if each.shape]
        groups = merge_axes(reversed(range(len(first.shape) - 1)), varying)
        launch(
            _launch_teams,
            first.device,
            (kernel, plan, groups, constants),
            self.teams // plan.teams * plan.blocks,
            [Vectors(each, -1, plan.vector) for each in matrices],
            list(per_row),
            [*(each and Vectors(each, -1, plan.vector) for each in per_column), *others],
        )


@cute.jit
def _launch_teams(
    kernel: cute.Constexpr,
    plan: cute.Constexpr,
    groups: cute.Constexpr,
    constants: cute.Constexpr,
    blocks: cute.Int64,
    matrices: Any,
    per_row: Any,
    others: Any,
) -> None:
    matrices = [_as_matrix(each, groups) for each in matrices]
    per_row = [_as_column(each, groups) for each in per_row]
    kernel(plan, *matrices, *per_row, *others, *constants).launch(
        grid=blocks,
        block=[plan.threads, plan.teams],
        cluster=plan.blocks if plan.reduces and plan.blocks > 1 else None,
        min_blocks_per_mp=plan.occupancy,
    )


def _as_matrix(tensor: cute.Tensor, groups: Groups) -> cute.Tensor:
    rows = merged_layout(tensor, groups)
    shape, stride = (rows.shape, tensor.shape[-1]), (rows.stride, tensor.stride[-1])
    return cute.make_tensor(tensor.iterator, cute.make_layout(shape, stride=stride))


def _as_column(tensor: cute.Tensor, groups: Groups) -> cute.Tensor:
    is_scalar = cute.depth(tensor) == 0
    return cute.make_tensor(tensor.iterator, merged_layout(tensor, () if is_scalar else groups))


def schedule(
    tunings: Sequence[Tuning],
    inputs: Sequence[Operand],
    weights: Sequence[Operand | None] = (),
    reduces: bool = True,
    most_teams: int | None = None,
) -> Schedule:
    """The teams for a kernel that reads the matrices `inputs`, and `weights` for every row."""
    first = inputs[0]
    problem = _Problem(
        math.prod(first.shape[:-1]),
        first.shape[-1],
        first.widest_vector(-1),
        first.dtype.bytes,
        sum(each.dtype.bytes for each in inputs),
        sum(each.dtype.bytes for each in weights if each),
        reduces,
        most_teams,
    )
    return _schedule(tunings, problem, first.device, _native.target_of(first.device))


class _Problem(NamedTuple):
    height: int
    width: int
    vector: int
    element_bytes: int
    input_bytes: int  # for a column
    weight_bytes: int
    reduces: bool
    most_teams: int | None


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _divide_up(count: int, size: int) -> int:
    return -(-count // size)


@functools.lru_cache(maxsize=1024)
def _schedule(tunings: Sequence[Tuning], problem: _Problem, device: Any, target: str) -> Schedule:
    largest = 64
    if problem.reduces:
        has_clusters = target == "sm_90a"
        largest = (16 if _native.max_active_clusters(device, 16) else 8) if has_clusters else 1
    multiprocessors = _native.multiprocessors_of(device)
    for tuning in tunings:
        blocks = min(tuning.blocks, largest)
        if not tuning.held and problem.reduces:  # a cluster only serves to fill the GPU
            blocks = min(blocks, _power_of_two(_divide_up(4 * multiprocessors, problem.height)))
        if plan := _plan(tuning._replace(blocks=blocks), problem, device):
            break
    assert plan, "the last tuning streams its rows, so it fits any"
    teams = _resident_teams(plan, device)
    if tuning.turns:
        teams = max(teams, _divide_up(problem.height, tuning.turns))
    teams = min(teams, problem.height, problem.most_teams or teams)
    return Schedule(plan, _divide_up(teams, plan.teams) * plan.teams)


def _resident_teams(plan: Plan, device: Any) -> int:
    if plan.blocks > 1 and plan.reduces:
        return _native.max_active_clusters(device, plan.blocks) * plan.occupancy
    return max(_native.multiprocessors_of(device) * plan.occupancy * plan.teams // plan.blocks, 1)


def _plan(tuning: Tuning, problem: _Problem, device: Any) -> Plan | None:
    """None if this tuning does not fit the rows."""
    vector, vector_bytes = problem.vector, problem.vector * problem.element_bytes
    row_vectors = problem.width // vector
    # A lone 16-bit value takes a whole register.
    held, chunk = (2 * count // max(vector_bytes, 4) for count in (tuning.held, tuning.chunk))
    members = max(_divide_up(row_vectors, held or chunk), min(row_vectors, 32))
    members = _power_of_two(members)
    if held and members > tuning.threads * tuning.blocks:
        return None
    threads = min(members, tuning.threads)
    blocks = min(members // threads, tuning.blocks)
    share = _divide_up(row_vectors, threads * blocks)
    chunks = _divide_up(share, chunk)
    vectors = _divide_up(share, chunks) if held else min(share, chunk)
    teams, loops = max(_SMALLEST_BLOCK // threads, 1), tuning.turns != 1
    occupancy = min(_REGISTERS // (tuning.registers * threads * teams), 16)
    suits_cp_async = vector_bytes >= 4
    # Registers that a row leaves empty keep too few bytes in flight. Shared memory has more room.
    if not tuning.stages and problem.reduces and suits_cp_async and threads > 32 and share < held:
        return None
    if tuning.stages:
        if not suits_cp_async and not loops:
            return None
        column_bytes = tuning.stages * problem.input_bytes + loops * problem.weight_bytes
        size = threads * teams * chunks * vectors * vector * column_bytes
        capacity = _native.shared_capacity_of(device)
        if size > capacity - _RESERVED_BYTES:
            return None
        occupancy = max(min(occupancy, capacity // (size + 1024 + threads * blocks)), 1)
    return Plan(
        vector=vector,
        vectors=vectors,
        chunks=chunks if held else 0,
        threads=threads,
        blocks=blocks,
        teams=teams,
        stages=tuning.stages,
        loops=loops,
        reduces=problem.reduces,
        occupancy=occupancy,
    )
