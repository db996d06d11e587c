"""A program as a `tegula.cute` kernel, and the function that launches it."""

from .printing import Printer, as_tuple, indented, joined
from .tree import FLOATS, bits

NAMES = {"bool": "Boolean", "bfloat16": "BFloat16", "float8_e4m3fn": "Float8E4M3FN"}
REDUCTIONS = {"sum": "ADD", "max": "MAX", "min": "MIN"}

TOOLS = {
    "iota": """def iota(shape):
    numbers = cute.make_rmem_tensor(shape, cute.Int32)
    for i in cute.range_constexpr(cute.size(shape)):
        numbers[i] = i
    return numbers.load()""",
    "registers": """def registers(values):
    tensor = cute.make_rmem_tensor(values.shape, values.dtype)
    tensor.store(values)
    return tensor""",
    "tile": """def tile(pointer, shape, stride):
    return cute.make_tensor(pointer, cute.make_layout(shape, stride=stride))""",
    "copy": """def copy(source, target, mask=None):
    if cute.const_expr(mask is None):
        cute.autovec_copy(source, target)
    else:
        atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), source.element_type)
        keep = cute.make_rmem_tensor(mask.shape, cute.Boolean)
        keep.store(mask)
        cute.copy(atom, source, target, pred=keep)
    return target""",
    "staged_copy": """def staged_copy(source, target, threads, values, extents, is_asynchronous):
    dtype, shape = source.element_type, source.shape
    plain = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), dtype)
    wide = plain
    if cute.const_expr(is_asynchronous):
        operation = cute.nvgpu.cpasync.CopyG2SOp()
        wide = cute.make_copy_atom(operation, dtype, num_bits_per_copy=dtype.width)
    stage = cute.utils.SmemAllocator().allocate_tensor(dtype, cute.make_layout(shape), 16)
    for atom, order, a, b in ((wide, (1, 0), source, stage), (plain, (0, 1), stage, target)):
        cute.arch.sync_threads()
        layouts = cute.make_ordered_layout(threads, order), cute.make_layout(values)
        copier = cute.make_tiled_copy_tv(atom, *layouts)
        mine = copier.get_slice(cute.arch.thread_idx()[0])
        places = mine.partition_S(cute.make_identity_tensor(shape))
        keep = cute.make_rmem_tensor(places.shape, cute.Boolean)
        for i in cute.range_constexpr(cute.size(keep)):
            keep[i] = cute.elem_less(places[i], extents)
        cute.copy(copier, mine.partition_S(a), mine.partition_D(b), pred=keep)
        cute.arch.cp_async_wait_all()
    cute.arch.sync_threads()""",
    "multiply": """def multiply(a, b, c, operation, atoms):
    mma = cute.make_tiled_mma(operation, atoms)
    mine = mma.get_slice(cute.arch.thread_idx()[0])
    parts = mine.partition_A(a), mine.partition_B(b), mine.partition_C(c)
    makers = mma.make_fragment_A, mma.make_fragment_B, mma.make_fragment_C
    fragments = [make(part) for make, part in zip(makers, parts)]
    cute.arch.sync_threads()
    for part, fragment in zip(parts, fragments):
        cute.autovec_copy(part, fragment)
    cute.gemm(mma, fragments[2], *fragments)
    cute.autovec_copy(fragments[2], parts[2])
    cute.arch.sync_threads()""",
}
VIEWS = {
    "index": "cute.group_modes(cute.append_ones({0}, 3), 0, 2)[{1}, None]",
    "coordinate": "cute.append_ones({0}, 3)[{1}, None]",
    "domain_offset": "cute.domain_offset(({1}), {0})",
    "local_tile": "cute.local_tile({0}, (2, 2), ({1}))",
    "local_partition": "cute.local_partition({0}, cute.make_layout((2, 2)), {1})",
}
PRODUCTS = {
    "float16": "warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16))",
    "bfloat16": "warp.MmaF16BF16Op(cute.BFloat16, cute.Float32, (16, 8, 8))",
    "int8": "warp.MmaI8Op(cute.Int8, cute.Int32, (16, 8, 16))",
    "float32": "MmaUniversalOp(cute.Float32)",
}


def spelled(type):
    return f"cute.{NAMES.get(type, type.capitalize())}"


class CutePrinter(Printer):
    imports = "from tegula import cute"
    decorator = "@cute.jit"
    tools = TOOLS
    ranges = {
        "plain": "range({})",
        "static": "cute.range_constexpr({})",
        "rolled": "cute.range({}, unroll=1)",
        "unrolled": "cute.range({}, unroll=3)",
        "tuned": "cute.range({}, unroll_full=True)",
    }

    def definitions(self, body):
        program, allocations, views = self.program, [], []
        for name, x in program.buffers.items():
            if x.space == "shared":
                arguments = f"{spelled(x.type)}, cute.make_layout({x.size}), 16"
                allocations += [f"{name} = cute.utils.SmemAllocator().allocate_tensor({arguments})"]
            elif x.start * bits(x.type) % 128 == 0:
                views.append(f"cute.runtime.from_dlpack({name}, assumed_align=16)")
            else:
                views.append(name)
        names = joined(*self.tensors, *program.arguments)
        typed = [f"{name}: {spelled(self.types[name])}" for name in program.arguments]
        claims = [
            f"{name} = cute.assume({name}, divby=8)"
            for name, number in program.arguments.items()
            if name in ("wide", "eight", "quarter", "pitch") and number % 8 == 0
        ]
        passed = joined(names, *self.host)
        launch = f"kernel({passed}).launch(grid={program.blocks}, block={program.threads})"
        host = [*claims, *self.host.values(), launch]
        return [
            "\n".join(["@cute.kernel", f"def kernel({passed}):", *indented(allocations + body)]),
            "\n".join(
                ["@cute.jit", f"def host({joined(*self.tensors, *typed)}):", *indented(host)]
            ),
            f"def launch({names}):\n    host({joined(*views, *program.arguments)})",
        ]

    def typed(self, text, type):
        return f"{spelled(type)}({text})"

    def called(self, name, node, *more):
        return f"cute.{name}({joined(*self.texts(node), *map(str, more))})"

    def _host(self, node):
        self.host[node.detail] = self._define(node)[0]
        return []

    def _constant(self, node):
        return self.typed(repr(node.detail), node.type)

    def _place(self, node):
        return f"cute.arch.{node.detail}_idx()[0]"

    def _iota(self, node):
        return f"iota({node.shape})"

    def _min(self, node):
        return self.called(node.op, node)

    _max = _min

    def _where(self, node):
        return self.called("where" if node.shape else "select_", node)

    def _sqrt(self, node):
        return self.called(f"math.{node.op}", node)

    _floor = _fma = _sqrt

    def _cast(self, node):
        x = node.parts[0]
        # `not` of a constant, and the index of a loop that only computes constants, are Python's.
        is_index = x.op == "variable" and x.detail[1].isdigit() and x.detail[0] == "i"
        if node.op == "cast" and not x.shape and (x.type == "bool" or is_index):
            return self.typed(self.text(x), node.type)
        method = "to" if node.op == "cast" else "bitcast"
        return f"{self.text(node.parts[0])}.{method}({spelled(node.type)})"

    _bitcast = _cast

    def _broadcast(self, node):
        x = self.text(node.parts[0])
        if node.parts[0].shape:
            return f"{x}.broadcast_to({node.shape})"
        return f"cute.full({node.shape}, {x}, {spelled(node.type)})"

    def _reshape(self, node):
        return f"{self.text(node.parts[0])}.reshape({node.shape})"

    def _slice(self, node):
        index = [str(i) if isinstance(i, int) else "None" for i in node.detail]
        return f"{self.text(node.parts[0])}[{joined(*index)}]"

    def _gather(self, node):
        return "{}[{}]".format(*self.texts(node))

    def _reduce(self, node):
        (kind, axis), x = node.detail, node.parts[0]
        profile = 0 if axis is None else tuple(1 if i == axis else None for i in range(2))
        neutral = {"sum": "0", "max": "-{}.inf", "min": "{}.inf"}
        if node.type not in FLOATS:
            neutral |= {"max": "{}.min", "min": "{}.max"}
        start = self.typed(neutral[kind].format(spelled(node.type)), node.type)
        return f"{self.text(x)}.reduce(cute.ReductionOp.{REDUCTIONS[kind]}, {start}, {profile})"

    def _shuffle(self, node):
        return self.called(f"arch.shuffle_sync{node.detail}", node)

    def _warp(self, node):
        return self.called(f"arch.warp_reduction_{node.detail[0]}", node, node.detail[1])

    def _vote(self, node):
        return self.called("arch.vote_ballot_sync", node)

    def _barrier(self, node):
        return ["cute.arch.sync_threads()"]

    def _registers(self, node):
        return [f"{node.detail} = registers({self.text(node.parts[0])})"]

    def _contents(self, node):
        return f"{node.detail}.load()"

    def _element(self, node):
        return f"{node.detail}[{self.bare(node.parts[0])}]"

    def _put(self, node):
        return [f"{self._element(node)} = {self.text(node.parts[1])}"]

    def _point(self, node):
        return f"({node.detail}.iterator + {self.bare(node.parts[0])})"

    def _advance(self, node):
        return f"({self.text(node.parts[0])} + {self.bare(node.parts[1])})"

    def _view(self, node):
        pointer, *rest = [self.bare(part) for part in node.parts]
        tensor = f"tile({pointer}, {as_tuple(rest[:2])}, {as_tuple(rest[2:4])})"
        return VIEWS[node.detail].format(tensor, joined(*rest[4:])) + ".iterator"

    def _at(self, node):
        pointer = node.parts[0]
        if pointer.op == "point":
            return f"{pointer.detail}[{self.bare(pointer.parts[0])}]"
        return f"tile({self.text(pointer)}, 1, 1)[0]"

    def _tile(self, node):
        strides = as_tuple([self.bare(part) for part in node.parts[1 : 1 + len(node.shape)]])
        return f"tile({self.text(node.parts[0])}, {node.shape}, {strides})"

    _box = _tile

    def mask(self, address):
        return f"mask={self.text(address.parts[-1])}" if address.detail else ""

    def _load(self, node):
        address, *other = node.parts
        source, mask = self.text(address), self.mask(address)
        if address.op == "at":
            return source
        if node.detail == "copy":
            value = self.bare(other[0]) if other else 0
            target = f"registers(cute.full({node.shape}, {value}, {spelled(node.type)}))"
            return f"copy({joined(source, target, mask)}).load()"
        other = f"pass_thru={self.text(other[0])}" if other and mask else ""
        return f"{source}.load({joined(mask, other)})"

    def _store(self, node):
        address = node.parts[0]
        (target, value), mask = self.texts(node), self.mask(address)
        if address.op == "at":
            return [f"{target} = {value}"]
        if node.detail == "copy":
            return [f"copy({joined(f'registers({value})', target, mask)})"]
        return [f"{target}.store({joined(value, mask)})"]

    def _exchange(self, node):
        name = "exch" if node.detail == "xchg" else node.detail
        pointer, value = self.text(node.parts[0].parts[0]), self.text(node.parts[1])
        return f"cute.arch.atomic_{name}({pointer}, {value})"

    def _atomic(self, node):
        return [self._exchange(node)]

    def _copy(self, node):
        threads, values, is_asynchronous = node.detail
        extents = as_tuple([self.bare(part) for part in node.parts[0].parts[5:]])
        options = f"{threads}, {values}, {extents}, {is_asynchronous}"
        return [f"staged_copy({joined(*self.texts(node))}, {options})"]

    def _product(self, node):
        operation = PRODUCTS[self.program.buffers[node.parts[0].type[1:]].type]
        return [f"multiply({joined(*self.texts(node))}, cute.nvgpu.{operation}, {node.detail})"]
