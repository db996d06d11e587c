"""The host's side of the row kernels: shapes a team to the rows, and launches it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _native, cute
from ._launch import Groups, Vectors, launch, merge_axes, merged_layout
from ._operands import FLOATS, VECTOR_BYTES, Operand, refuse
from ._team import Plan

_NARROWEST_PEELED = 256
_LINE_BYTES = 128  # A warp's store that straddles two cache lines costs a few percent.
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
    block: int = 64  # the fewest threads in a block, which teams of up to a warp share
    keeps: bool = False  # whether weights stay in registers from row to row, if they fit half
    peeled: bool = False  # whether this is only for peeled rows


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
        per_row: Sequence[Operand | None] = (),
        per_column: Sequence[Operand | None] = (),
        others: Sequence[Any] = (),
        constants: tuple[Any, ...] = (),
    ) -> None:
        """Calls `kernel(plan, *matrices, *per_row, *per_column, *others, *constants)`.

        All axes but the matrices' last become one mode, there and in `per_row`, where a scalar
        stands for the same value in each row.
        """
        plan, first = self.plan, matrices[0]
        varying = [each for each in (*matrices, *per_row) if each and each.shape]
        groups = merge_axes(reversed(range(len(first.shape) - 1)), varying)
        vector = 1 if plan.peel else plan.vector
        launch(
            _launch_teams,
            first.device,
            (kernel, plan, groups, constants),
            self.teams // plan.teams * plan.blocks,
            [Vectors(each, -1, vector) for each in matrices],
            [Vectors(each, -1, 1) if each and each.shape else each for each in per_row],
            [*(each and Vectors(each, -1, vector) for each in per_column), *others],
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
    per_row = [None if each is None else _as_column(each, groups) for each in per_row]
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
    outputs: Sequence[Operand] = (),
) -> Schedule:
    """The teams for a kernel that reads the matrices `inputs`, and `weights` for every row."""
    first, target = inputs[0], _native.target_of(inputs[0].device)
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
    whole = VECTOR_BYTES // first.dtype.bytes
    if problem.vector < whole and (period := _period([*inputs, *outputs])):
        peeled = problem._replace(vector=whole, period=period)
        if found := _schedule(tunings, peeled, first.device, target):
            return found
    found = _schedule(tunings, problem, first.device, target)
    assert found, "the last tuning streams its rows, so it fits any"
    return found


def _period(matrices: Sequence[Operand]) -> int:
    """After how many rows their heads repeat; 0 if the matrices cannot all be peeled alike."""
    first, size = matrices[0], matrices[0].dtype.bytes
    axes = [axis for axis, extent in enumerate(first.shape[:-1]) if extent > 1]

    def skews(matrix: Operand) -> list[int]:
        steps = (matrix.strides[axis] * size for axis in axes)
        return [count % VECTOR_BYTES for count in (matrix.address, *steps)]

    if first.shape[-1] < _NARROWEST_PEELED or any(
        each.strides[-1] != 1 or each.dtype != first.dtype or skews(each) != skews(first)
        for each in matrices
    ):
        return 0
    groups = merge_axes(reversed(axes), [first])
    if len(groups) != 1:
        return math.prod(first.shape[:-1])
    return VECTOR_BYTES // math.gcd(VECTOR_BYTES, first.strides[groups[0][0]] * size)


class _Problem(NamedTuple):
    height: int
    width: int
    vector: int
    element_bytes: int
    input_bytes: int  # for a column
    weight_bytes: int
    reduces: bool
    most_teams: int | None
    period: int = 0  # of the heads of peeled rows; 0 to take rows whole


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _divide_up(count: int, size: int) -> int:
    return -(-count // size)


@functools.lru_cache(maxsize=1024)
def _schedule(
    tunings: Sequence[Tuning], problem: _Problem, device: Any, target: str
) -> Schedule | None:
    largest = 64
    if problem.reduces:
        has_clusters = target == "sm_90a"
        largest = (16 if _native.max_active_clusters(device, 16) else 8) if has_clusters else 1
    multiprocessors = _native.multiprocessors_of(device)
    for tuning in tunings:
        blocks = min(tuning.blocks, largest)
        if not tuning.held and problem.reduces:  # a cluster only serves to fill the GPU
            blocks = min(blocks, _power_of_two(_divide_up(4 * multiprocessors, problem.height)))
        plan = _plan(tuning._replace(blocks=blocks), problem, device)
        if plan and (teams := _count_teams(plan, tuning.turns, problem, device)):
            return Schedule(plan, teams)
    return None


def _count_teams(plan: Plan, turns: int, problem: _Problem, device: Any) -> int:
    """0 if this plan cannot serve."""
    teams = math.lcm(_resident_teams(plan, device), problem.period or 1)  # whole waves
    if turns:
        teams = max(teams, _divide_up(problem.height, turns))
    teams = min(teams, problem.height, problem.most_teams or teams)
    if plan.peel and teams < problem.height:  # All rows of a team must have the same head.
        teams -= teams % math.lcm(problem.period, plan.teams)
    return _divide_up(teams, plan.teams) * plan.teams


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
    members = max(_divide_up(row_vectors, held or chunk), min(row_vectors, 32, tuning.threads))
    members = _power_of_two(members)
    if held and members > tuning.threads * tuning.blocks:
        return None
    if problem.period and (not held or members < 2 * vector):  # Each edge column needs a thread.
        return None
    if tuning.peeled and not problem.period:
        return None
    threads = min(members, tuning.threads)
    blocks = min(members // threads, tuning.blocks)
    if held and not problem.reduces:  # Only a reduction needs a power of two.
        blocks = _divide_up(row_vectors, threads * held)
    share = _divide_up(row_vectors, threads * blocks)
    teams, loops = tuning.block // threads if threads <= 32 else 1, tuning.turns != 1
    occupancy = min(_REGISTERS // (tuning.registers * threads * teams), 16)
    suits_cp_async = vector_bytes >= 4
    # Registers that a row leaves empty keep too few bytes in flight. Shared memory has more room.
    if not tuning.stages and problem.reduces and suits_cp_async and threads > 32 and share < held:
        return None
    weight_registers = share * vector * problem.weight_bytes // 4
    keeps = tuning.keeps and not problem.period and weight_registers <= tuning.registers // 2
    if tuning.stages:
        if not suits_cp_async and not loops:
            return None
        column_bytes = tuning.stages * problem.input_bytes
        column_bytes += problem.weight_bytes if loops and not keeps else 0
        size = threads * teams * share * vector * column_bytes
        capacity = _native.shared_capacity_of(device)
        if size > capacity - _RESERVED_BYTES:
            return None
        occupancy = max(min(occupancy, capacity // (size + 1024 + threads * blocks + 128)), 1)
    peel = 0
    if problem.period:
        peel = VECTOR_BYTES if loops else min(members // 2 * problem.element_bytes, _LINE_BYTES)
    return Plan(
        vector=vector,
        vectors=min(share, chunk),
        held=share if held else 0,
        filled=(row_vectors - peel // vector_bytes) // (threads * blocks) if held else 0,
        threads=threads,
        blocks=blocks,
        teams=teams,
        idles=problem.height % teams != 0,
        stages=tuning.stages,
        loops=loops,
        reduces=problem.reduces,
        peel=peel,
        keeps=keeps,
        occupancy=occupancy,
    )
