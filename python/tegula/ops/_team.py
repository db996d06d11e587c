"""The skeleton of every row kernel: a team of threads that works through the rows of a matrix.

A team is a part of a warp, a block, or a cluster of blocks. Its members take the vectors of a row
in turn, and each works on its share a chunk at a time:

    team = Team(plan, x.shape)
    source = team.reader(x)
    for turn in team.turns():
        row = team.begin(turn)
        squares = cute.Float32(0)
        for chunk in team.chunks():
            squares += total(square(row.load(source, chunk)))
        length = cute.math.sqrt(row.sum(squares))
        for chunk in team.chunks():
            row.store(out, chunk, row.load(source, chunk) / length)

The plan decides where a row waits between two passes: in registers, in shared memory or, if it is
too wide for those, where it came from. A kernel reads the same in each case.
"""

import operator
from typing import Any, NamedTuple

from .. import cute
from ..cute import arch
from ..cute.nvgpu import cpasync
from ._team_reducer import Reducer


class Plan(NamedTuple):
    vector: int  # neighbouring columns in an access
    vectors: int  # in a chunk
    chunks: int  # that a thread holds of a row; 0 if each pass reads the row again
    threads: int  # that a team has in a block
    blocks: int  # in a team
    teams: int  # in a block; several only if each lies within a warp
    stages: int  # rows in shared memory, of which all but one are on their way; 0 for registers
    loops: bool  # whether a team takes more than one row
    reduces: bool  # whether a team's blocks talk to each other, and so are a cluster
    occupancy: int  # blocks that the registers must allow on a multiprocessor


def total(values: cute.TensorSSA) -> Any:
    return values.reduce(cute.ReductionOp.ADD, 0.0, 0)


def square(values: cute.TensorSSA) -> cute.TensorSSA:
    return values * values


class Team:
    """One thread's view of its team, for matrices of the shape (rows, columns)."""

    def __init__(self, plan: Plan, shape: Any) -> None:
        thread, slot, _ = arch.thread_idx()
        group, rank = divmod(arch.block_idx()[0], plan.blocks)
        self.plan, self.height, self.width = plan, cute.size(shape[0]), shape[1]
        self.member = rank * plan.threads + thread
        self.slot = slot if plan.teams > 1 else 0
        self.first = group * plan.teams  # the block's first row
        # A step that might be 0 is asserted in the kernel, and a launch waits for an assertion.
        self.count = max(arch.grid_dim()[0] // plan.blocks * plan.teams, 1)  # of all teams
        self.columns = self.share(cute.make_identity_tensor((self.width,)))
        self.reducer = Reducer(plan.threads, plan.blocks if plan.reduces else 1)
        self.readers: list[Reader] = []
        self.stage: Any = -1

    def share(self, line: cute.Tensor) -> cute.Tensor:
        """This thread's part of a row, as (columns of a vector, vectors of a chunk, chunks)."""
        plan, members = self.plan, self.plan.threads * self.plan.blocks
        vectors = cute.flat_divide(line, (members * plan.vector * plan.vectors,))
        pattern = cute.make_layout((plan.vector, members, plan.vectors))
        parts = cute.composition(vectors, (pattern, None))
        return parts[(None, self.member, None), None]

    def inside(self, chunk: Any, exists: Any = True) -> cute.TensorSSA:
        """Which of a chunk's elements the row has."""
        mask = cute.make_rmem_tensor((self.plan.vector, self.plan.vectors), cute.Boolean)
        for i in cute.range_constexpr(self.plan.vectors):
            mask[None, i].fill(exists & (self.columns[0, i, chunk][0] < self.width))
        return mask.load()

    def has_row(self, turn: Any) -> Any:
        """The teams of a block take their turns together, so the last may have nothing to do."""
        return self.plan.teams == 1 or turn + self.slot < self.height

    def reader(self, tensor: cute.Tensor, fill: float = 0.0) -> "Reader":
        """For a matrix, or a vector that all rows share. `fill` stands beyond a row's end."""
        reader = Reader(self, tensor, fill)
        if reader.is_matrix:
            self.readers.append(reader)
        elif reader.is_staged:
            reader.fetch(self, 0, 0)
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
                if reader.is_staged:
                    reader.fetch(self, turn, stage)

    def begin(self, turn: Any) -> "Row":
        """Moves on to this turn's row, and asks for a later one in place of the last."""
        stages = self.plan.stages
        for reader in self.readers:
            if reader.held is not None and not reader.is_staged:
                reader.fetch(self, turn, 0)
        if stages:
            if self.stage >= 0:
                self._prefetch(turn + (stages - 1) * self.count, self.stage)
            arch.cp_async_commit_group()
            self.stage = 0 if self.stage == stages - 1 else self.stage + 1
        return Row(self, turn)

    def chunks(self) -> Any:
        """Starts a pass over the row, once that has arrived."""
        held, stages = self.plan.chunks, self.plan.stages
        if stages:  # A thread reads only what it fetched itself, so this needs no barrier.
            arch.cp_async_wait_group(stages - 1)
        return range(held) if held else cute.range(cute.size(self.columns, mode=[2]))


class Reader:
    """An input, and the place where this thread holds its share of it."""

    def __init__(self, team: Team, tensor: cute.Tensor, fill: float) -> None:
        plan, dtype = team.plan, tensor.element_type
        self.tensor, self.fill, self.is_matrix = tensor, fill, cute.rank(tensor) == 2
        self.bits = min(plan.vector * dtype.width, 128)
        # Only a tensor with whole, aligned vectors was compiled with a static stride.
        suits_cp_async = cute.is_static(tensor.stride[-1]) and self.bits >= 32
        self.is_staged = plan.stages > 0 and suits_cp_async and (self.is_matrix or plan.loops)
        self.held: Any = None
        shape = plan.vector, plan.vectors, plan.chunks
        if self.is_staged:
            whole = *shape, plan.stages if self.is_matrix else 1, (plan.threads, plan.teams)
            layout = cute.make_ordered_layout(whole, order=(0, 2, 3, 4, 1))
            staged_rows = cute.utils.SmemAllocator().allocate_tensor(dtype, layout, 128)
            self.held = staged_rows[None, None, None, None, (arch.thread_idx()[0], team.slot)]
        elif plan.chunks and self.is_matrix:
            self.held = cute.make_rmem_tensor((*shape, 1), dtype)

    def source(self, team: Team, turn: Any, chunk: Any) -> cute.Tensor:
        line = self.tensor[turn + team.slot, None] if self.is_matrix else self.tensor
        return team.share(line)[None, None, chunk]

    def fetch(self, team: Team, turn: Any, stage: Any) -> None:
        for chunk in cute.range_constexpr(team.plan.chunks):
            source, target = self.source(team, turn, chunk), self.held[None, None, chunk, stage]
            inside = team.inside(chunk, not self.is_matrix or team.has_row(turn))
            if not self.is_staged:
                target.store(source.load(mask=inside, pass_thru=self.fill))
                continue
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
        columns = self._team.columns[None, None, chunk]
        # Comparing offsets from the chunk's start leaves one comparison with a constant for each.
        offset = type(self._team.width)(column - columns[0][0])
        found = cute.make_rmem_tensor(columns.shape, cute.Boolean)
        for i in cute.range_constexpr(cute.size(found)):
            found[i] = offset == cute.flatten_to_tuple(columns.layout(i))[0]
        return found.load()

    def load(self, reader: Reader, chunk: Any) -> cute.TensorSSA:
        team = self._team
        if reader.held is None:
            source, is_masked = reader.source(team, self._turn, chunk), True
        else:
            stage = team.stage if reader.is_staged and reader.is_matrix else 0
            source = reader.held[None, None, chunk, stage]
            is_masked = reader.is_staged and reader.fill != 0  # cp.async pads with zeros
        if is_masked:
            return source.load(mask=self.inside(chunk), pass_thru=reader.fill).to(cute.Float32)
        return source.load().to(cute.Float32)

    def store(self, matrix: cute.Tensor, chunk: Any, values: cute.TensorSSA) -> None:
        target = self._team.share(matrix[self.index, None])[None, None, chunk]
        target.store(values.to(matrix.element_type), mask=self.inside(chunk))

    def sum(self, value: Any) -> Any:
        """The sum of every member's `value`, with the same bits in each."""
        return self.sums(value)[0]

    def sums(self, *values: Any) -> list[Any]:
        """Several sums, for the price of one."""
        return self._team.reducer.combine(operator.add, values)

    def max(self, value: Any) -> Any:
        return self._team.reducer.combine(arch.fmax, [value])[0]


class ColumnSums:
    """Adds up a team's rows. The sums end in the team's own row of `partial`."""

    def __init__(self, team: Team, partial: cute.Tensor) -> None:
        plan = team.plan
        self._team, self._target = team, team.share(partial[team.first + team.slot, None])
        self._sums = self._target
        if plan.chunks:
            shape = plan.vector, plan.vectors, plan.chunks
            self._sums = cute.make_rmem_tensor(shape, cute.Float32)
        for chunk in team.chunks():
            zeros = cute.zeros_like(self._sums[None, None, chunk])
            self._sums[None, None, chunk].store(zeros, mask=self._mask(chunk))

    def _mask(self, chunk: Any) -> Any:
        return None if self._team.plan.chunks else self._team.inside(chunk)

    def add(self, chunk: Any, values: cute.TensorSSA) -> None:
        sums, mask = self._sums[None, None, chunk], self._mask(chunk)
        sums.store(sums.load(mask=mask) + values, mask=mask)

    def finish(self) -> None:
        for chunk in cute.range_constexpr(self._team.plan.chunks):
            sums = self._sums[None, None, chunk].load()
            self._target[None, None, chunk].store(sums, mask=self._team.inside(chunk))
