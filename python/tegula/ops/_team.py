"""The skeleton of every row kernel: a team of threads that works through the rows of a matrix.

A team is a part of a warp, a block, or a cluster of blocks. Its members take the vectors of a row
in turn, and each works on its share a chunk at a time:

    team = Team(plan, x)
    source = team.reader(x)
    for turn in team.turns():
        row = team.begin(turn)
        squares = cute.Float32(0)
        for chunk in team.chunks():
            squares += dot(row.load(source, chunk), row.load(source, chunk))
        length = cute.math.sqrt(row.sum(squares))
        for chunk in team.chunks():
            row.store(out, chunk, row.load(source, chunk) / length)

The plan decides where a row waits between two passes: in registers, in shared memory or, if it is
too wide for those, where it came from. A kernel reads the same in each case.

It also reads the same if rows start or end between two aligned vectors. Such a row is *peeled*: its
chunks cover the aligned body, and one more has the columns at its two edges, one for each thread.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ..cute.nvgpu import cpasync
from ._operands import VECTOR_BYTES
from ._team_reducer import Parts, Reducer, Rule

_EDGES = -1  # the last chunk of a peeled row
_PAIRS: dict[Any, str] = {cute.Float16: "f16x2", cute.BFloat16: "bf16x2"}


class Plan(NamedTuple):
    vector: int  # neighbouring columns in an access
    vectors: int  # in a chunk; the last may have fewer
    held: int  # vectors that a thread holds of a row; 0 if each pass reads the row again
    filled: int  # how many of those, from the first on, need no mask in any thread
    threads: int  # that a team has in a block
    blocks: int  # in a team
    teams: int  # in a block; several only if each lies within a warp
    idles: bool  # whether the last block may have more teams than rows
    stages: int  # rows in shared memory, of which all but one are on their way; 0 for registers
    loops: bool  # whether a team takes more than one row
    reduces: bool  # whether a team's blocks talk to each other, and so are a cluster
    peel: int  # bytes to which each row's body is aligned; 0 if the body is the whole row
    keeps: bool  # whether a vector that all rows share stays in registers
    occupancy: int  # blocks that the registers must allow on a multiprocessor


def total(values: cute.TensorSSA) -> Any:
    return values.reduce(cute.ReductionOp.ADD, -0.0, 0)  # Adding -0 takes no instruction.


def dot(a: cute.TensorSSA, b: cute.TensorSSA) -> Any:
    """`total(a * b)` for two chunks, as a chain of FMAs for each vector."""
    terms = a * b
    return total(functools.reduce(operator.add, [terms[i, None] for i in range(a.shape[0])]))


class Team:
    """One thread's view of its team, for (rows, columns) matrices that lie as `model` does."""

    def __init__(self, plan: Plan, model: cute.Tensor) -> None:
        thread, slot, _ = arch.thread_idx()
        group, rank = divmod(arch.block_idx()[0], plan.blocks)
        self.plan, self.height, self.width = plan, cute.size(model, mode=[0]), model.shape[1]
        self.member = rank * plan.threads + thread
        self.slot = slot if plan.teams > 1 else 0
        self.first = group * plan.teams  # the block's first row
        # A step that might be 0 is asserted in the kernel, and a launch waits for an assertion.
        self.count = max(arch.grid_dim()[0] // plan.blocks * plan.teams, 1)  # of all teams
        self.head, self.body = 0, self.width  # how many columns come before the body, and in it
        if plan.peel:  # The host sees to it that all rows of a team have the same head.
            address = model[self.first + self.slot, None].iterator.toint()
            self.head = cute.Int32(-address % plan.peel) // model.element_type.bytes
            self.body = (self.width - self.head) // plan.vector * plan.vector
        self.edge = self.member + cute.select_(self.member < self.head, 0, self.body)
        self.columns = self._share(cute.make_identity_tensor((self.body,)))
        self.held = [*range(cute.ceil_div(plan.held, plan.vectors)), *[_EDGES] * bool(plan.peel)]
        self.reducer = Reducer(plan.threads, plan.blocks if plan.reduces else 1)
        self.readers: list[Reader] = []
        self.stage: Any = -1

    def _share(self, line: cute.Tensor) -> cute.Tensor:
        """This thread's part of a row, as (columns of a vector, vectors)."""
        vector, members = self.plan.vector, self.plan.threads * self.plan.blocks
        rounds = cute.flat_divide(line, (members * vector,))
        parts = cute.composition(rounds, (cute.make_layout((vector, members)), None))
        return cute.flatten(parts[(None, self.member), None])

    def cut(self, share: cute.Tensor, chunk: Any) -> cute.Tensor:
        start = cute.domain_offset((0, chunk * self.plan.vectors), share).iterator
        return cute.make_tensor(start, cute.make_layout(self.shape(chunk), stride=share.stride))

    def is_edge(self, chunk: Any) -> bool:
        return bool(self.plan.peel) and chunk == _EDGES

    def part(self, line: cute.Tensor, chunk: Any, is_aligned: bool = False) -> cute.Tensor:
        """This thread's chunk of a line of columns. A matrix's row `is_aligned` after its head."""
        if self.is_edge(chunk):
            return cute.make_tensor(cute.domain_offset((self.edge,), line).iterator, (1, 1))
        if self.plan.peel:
            start = cute.domain_offset((self.head,), line).iterator
            if is_aligned:  # the same address, but one that the compiler knows to be aligned
                start = start.align(VECTOR_BYTES)
            line = cute.make_tensor(start, cute.make_layout((self.body,), stride=line.stride))
        return self.cut(self._share(line), chunk)

    def shape(self, chunk: Any) -> tuple[int, int]:
        plan = self.plan
        left = plan.held - chunk * plan.vectors if plan.held else plan.vectors
        return (1, 1) if self.is_edge(chunk) else (plan.vector, min(plan.vectors, left))

    def inside(self, chunk: Any, exists: Any = True) -> cute.TensorSSA:
        """Which of a chunk's elements the row has."""
        mask = cute.make_rmem_tensor(self.shape(chunk), cute.Boolean)
        if self.is_edge(chunk):
            mask.fill(exists & (self.edge < self.width))
        else:
            plan, columns = self.plan, self.cut(self.columns, chunk)
            for i in cute.range_constexpr(mask.shape[1]):
                is_filled = plan.filled > 0 and chunk * plan.vectors + i < plan.filled
                mask[None, i].fill(exists & (is_filled or columns[0, i][0] < self.body))
        return mask.load()

    def has_row(self, turn: Any) -> Any:
        """The teams of a block take their turns together, so the last may have nothing to do."""
        return not self.plan.idles or turn + self.slot < self.height

    def reader(self, tensor: cute.Tensor, fill: float = 0.0) -> "Reader":
        """For a matrix, or a vector that all rows share. `fill` stands beyond a row's end."""
        reader = Reader(self, tensor, fill)
        if reader.is_matrix:
            self.readers.append(reader)
        else:
            reader.stage(self, 0, 0)
            reader.hold(self, 0)
        return reader

    def turns(self) -> Any:
        """Starts to fetch the readers' rows. Call `begin` with each value that this yields."""
        for stage in cute.range_constexpr(self.plan.stages):
            if stage:
                arch.cp_async_commit_group()
            self._prefetch(self.first + stage * self.count, stage)
        return cute.range(self.first, self.height, self.count) if self.plan.loops else [self.first]

    def _prefetch(self, turn: Any, stage: Any) -> None:
        if turn < self.height:
            for reader in self.readers:
                reader.stage(self, turn, stage)

    def begin(self, turn: Any) -> "Row":
        """Moves on to this turn's row, and asks for a later one in place of the last."""
        stages = self.plan.stages
        for reader in self.readers:
            reader.hold(self, turn)
        if stages:
            if self.stage >= 0:
                self._prefetch(turn + (stages - 1) * self.count, self.stage)
            arch.cp_async_commit_group()
            self.stage = 0 if self.stage == stages - 1 else self.stage + 1
        return Row(self, turn)

    def chunks(self) -> Any:
        """Starts a pass over the row, once that has arrived."""
        plan = self.plan
        if plan.stages:  # A thread reads only what it fetched itself, so this needs no barrier.
            arch.cp_async_wait_group(plan.stages - 1)
        return self.held or cute.range(cute.ceil_div(self.columns.shape[1], plan.vectors))


class Reader:
    """An input, and the places where this thread holds its share of it."""

    def __init__(self, team: Team, tensor: cute.Tensor, fill: float) -> None:
        plan, dtype = team.plan, tensor.element_type
        self.tensor, self.fill, self.is_matrix = tensor, fill, cute.rank(tensor) == 2
        self.bits = min(plan.vector * dtype.width, 128)
        # Only a tensor with aligned vectors, or a peeled one, was compiled with a static stride.
        can_stage = cute.is_static(tensor.stride[-1]) and self.bits >= 32
        self.suits_cp_async = self.is_matrix or not plan.peel
        self.staged: Any = None
        if plan.stages and can_stage and (self.is_matrix or (plan.loops and not plan.keeps)):
            stages, threads = plan.stages if self.is_matrix else 1, (plan.threads, plan.teams)
            shape = plan.vector, plan.held, stages, threads
            layout = cute.make_ordered_layout(shape, order=(0, 2, 3, 1))
            everyones = cute.utils.SmemAllocator().allocate_tensor(dtype, layout, 128)
            self.staged = everyones[None, None, None, (arch.thread_idx()[0], team.slot)]
        self.registers: dict[int, cute.Tensor] = {}
        for chunk in team.held:
            if team.is_edge(chunk) or (self.staged is None and (self.is_matrix or plan.keeps)):
                self.registers[chunk] = cute.make_rmem_tensor(team.shape(chunk), dtype)

    def source(self, team: Team, turn: Any, chunk: Any) -> tuple[cute.Tensor, cute.TensorSSA]:
        """A chunk in global memory, and its mask."""
        if not self.is_matrix:
            return team.part(self.tensor, chunk), team.inside(chunk)
        row = self.tensor[turn + team.slot, None]
        return team.part(row, chunk, is_aligned=True), team.inside(chunk, team.has_row(turn))

    def read(self, team: Team, turn: Any, chunk: Any) -> cute.TensorSSA:
        source, inside = self.source(team, turn, chunk)
        return source.load(mask=inside, pass_thru=self.fill)

    def hold(self, team: Team, turn: Any) -> None:
        """Fetches the chunks that wait in registers."""
        for chunk, registers in self.registers.items():
            registers.store(self.read(team, turn, chunk))

    def stage(self, team: Team, turn: Any, stage: Any) -> None:
        """Starts to fetch the chunks that wait in shared memory."""
        for chunk in team.held:
            if self.staged is None or team.is_edge(chunk):
                continue
            target = team.cut(self.staged[None, None, stage], chunk)
            if not self.suits_cp_async:
                target.store(self.read(team, turn, chunk))
                continue
            source, inside = self.source(team, turn, chunk)
            mode = cpasync.LoadCacheMode["GLOBAL" if self.bits == 128 else "ALWAYS"]
            atom = cute.make_copy_atom(
                cpasync.CopyG2SOp(mode), source.element_type, num_bits_per_copy=self.bits
            )
            per_atom = self.bits // source.element_type.width
            wanted = cute.make_rmem_tensor(cute.size(source) // per_atom, cute.Boolean)
            for i in cute.range_constexpr(cute.size(wanted)):
                wanted[i] = inside[i * per_atom]
            cute.copy(atom, source, target, pred=wanted)


class Row:
    """The row that a team is working on. All arithmetic is in float32."""

    def __init__(self, team: Team, turn: Any) -> None:
        self._team, self._turn = team, turn
        self.index, self.exists = turn + team.slot, team.has_row(turn)
        self.is_mine = self.exists & (team.member == 0)  # true in one thread

    def inside(self, chunk: Any) -> cute.TensorSSA:
        return self._team.inside(chunk, self.exists)

    def at(self, column: Any, chunk: Any) -> cute.TensorSSA:
        """Which of a chunk's elements, if any, is in `column`."""
        team = self._team
        if team.is_edge(chunk):
            return cute.full((1, 1), column == team.edge, cute.Boolean)
        columns = team.cut(team.columns, chunk)
        # Comparing offsets from the chunk's start leaves one comparison with a constant for each.
        offset = type(team.width)(column - team.head - columns[0][0])
        found = cute.make_rmem_tensor(columns.shape, cute.Boolean)
        for i in cute.range_constexpr(cute.size(found)):
            found[i] = offset == cute.flatten_to_tuple(columns.layout(i))[0]
        return found.load()

    def load(self, reader: Reader, chunk: Any) -> cute.TensorSSA:
        return self._load(reader, chunk).to(cute.Float32)

    def _load(self, reader: Reader, chunk: Any) -> cute.TensorSSA:
        team = self._team
        if reader.registers and chunk in reader.registers:
            return reader.registers[chunk].load()
        if reader.staged is None:
            return reader.read(team, self._turn, chunk)
        staged = team.cut(reader.staged[None, None, team.stage if reader.is_matrix else 0], chunk)
        if reader.fill == 0:  # which is what cp.async pads with
            return staged.load()
        return staged.load(mask=self.inside(chunk), pass_thru=reader.fill)

    def peak(self, reader: Reader, chunk: Any, floor: Any) -> Any:
        """The largest of `floor` and a chunk's values. 16-bit values are compared in pairs."""
        values = self._load(reader, chunk)
        if values.dtype in _PAIRS and values.shape[0] > 1:
            values = _larger_pair(values)
        return values.to(cute.Float32).reduce(cute.ReductionOp.MAX, floor, 0)

    def store(self, matrix: cute.Tensor, chunk: Any, values: cute.TensorSSA) -> None:
        target = self._team.part(matrix[self.index, None], chunk, is_aligned=True)
        target.store(values.to(matrix.element_type), mask=self.inside(chunk))

    def sum(self, value: Any) -> Any:
        """The sum of every member's `value`, with the same bits in each."""
        return self.sums(value)[0]

    def sums(self, *values: Any) -> Sequence[Any]:
        """Up to four sums, in one exchange."""
        return self.merge(_add, *values)

    def merge(self, rule: Rule, *values: Any) -> Sequence[Any]:
        """From up to four values that describe a member's share, those that describe the row."""
        return self._team.reducer.merge(rule, values)


def _larger_pair(values: cute.TensorSSA) -> cute.TensorSSA:
    text = f"max.{_PAIRS[values.dtype]}" + " {$w0}, {$r0}, {$r1};"
    held = cute.make_rmem_tensor(cute.size(values), values.dtype)
    held.store(values.reshape(held.shape))
    words = cute.recast_tensor(held, cute.Int32)
    for i in cute.range_constexpr(1, cute.size(words)):
        both = [words[0], words[i]]
        words[0] = arch.inline_ptx(text, write_only_types=[cute.Int32], read_only_args=both)
    return cute.make_tensor(held.iterator, 2).load()


def _add(parts: Parts, *values: Any) -> list[Any]:
    return [parts.sum(each) for each in values]


class ColumnSums:
    """Adds up a team's rows. The sums end in the team's own row of `partial`."""

    def __init__(self, team: Team, partial: cute.Tensor) -> None:
        self._team, self._line = team, partial[team.first + team.slot, None]
        self._registers = {
            chunk: cute.make_rmem_tensor(team.shape(chunk), cute.Float32) for chunk in team.held
        }
        for chunk in team.chunks():
            sums, mask = self._place(chunk)
            sums.store(cute.zeros_like(sums), mask=mask)

    def _place(self, chunk: Any) -> tuple[cute.Tensor, Any]:
        if self._registers:
            return self._registers[chunk], None
        return self._team.part(self._line, chunk), self._team.inside(chunk)

    def add(self, chunk: Any, values: cute.TensorSSA) -> None:
        sums, mask = self._place(chunk)
        sums.store(sums.load(mask=mask) + values, mask=mask)

    def finish(self) -> None:
        for chunk, sums in self._registers.items():
            self._team.part(self._line, chunk).store(sums.load(), mask=self._team.inside(chunk))
