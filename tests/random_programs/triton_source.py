"""A program as a `tegula.triton` kernel."""

from .printing import Printer, as_tuple, indented, joined

NAMES = {"bool": "int1", "float8_e4m3fn": "float8e4nv"}
REDUCTIONS = {"xor": "xor_sum", "or": "reduce_or"}


def spelled(type):
    return f"tl.{NAMES.get(type, type)}"


def subscript(index):
    if not isinstance(index, slice):
        return str(index)
    parts = index.start, index.stop, index.step
    return ":".join("" if part is None else str(part) for part in parts)


class TritonPrinter(Printer):
    imports = "import tegula.triton.language as tl\nfrom tegula import triton"
    decorator = "@triton.jit"
    tools = {"larger": "@triton.jit\ndef larger(a, b):\n    return tl.where(a > b, a, b)"}
    ranges = {
        "plain": "range({})",
        "static": "tl.static_range({})",
        "rolled": "tl.range({}, loop_unroll_factor=1)",
        "unrolled": "tl.range({}, loop_unroll_factor=3)",
        "tuned": "tl.range({}, num_stages=3)",
    }

    def definitions(self, body):
        program = self.program
        names = joined(*self.tensors, *program.arguments)
        options = joined(names, f"num_warps={program.warps}", f"num_stages={program.stages}")
        return [
            "\n".join([self.decorator, f"def kernel({names}):", *indented(body)]),
            f"def launch({names}):\n    kernel[({program.blocks},)]({options})",
        ]

    def typed(self, text, type):
        return f"tl.full((), {text}, {spelled(type)})"

    def called(self, name, node, *more):
        return f"tl.{name}({joined(*self.texts(node), *map(str, more))})"

    def text(self, node):
        if node.op == "/" and node.type == "float32":
            return self.called("div_rn", node)
        return super().text(node)

    def _constant(self, node):
        return self.typed(repr(node.detail), node.type)

    def _place(self, node):
        return "tl.program_id(0)"

    def _iota(self, node):
        index = joined(*(":" if i == node.detail else "None" for i in range(len(node.shape))))
        return f"tl.arange(0, {node.shape[node.detail]})" + f"[{index}]" * (index != ":")

    def _min(self, node):
        return self.called(f"{node.op}imum", node)

    _max = _min

    def _where(self, node):
        return self.called(node.op, node)

    _abs = _floor = _fma = _join = _where

    def _sqrt(self, node):
        return self.called("sqrt" if node.type == "float64" else "sqrt_rn", node)

    def _cast(self, node):
        bitcast = "bitcast=True" * (node.op == "bitcast")
        return f"{self.text(node.parts[0])}.to({joined(spelled(node.type), bitcast)})"

    _bitcast = _cast

    def _broadcast(self, node):
        if node.parts[0].op == "constant":
            return f"tl.full({node.shape}, {node.parts[0].detail}, {spelled(node.type)})"
        return self.called("broadcast_to", node, node.shape)

    def _reshape(self, node):
        return self.called("reshape", node, node.shape)

    def _permute(self, node):
        return self.called(node.op, node, node.detail)

    _flip = _gather = _permute

    def _slice(self, node):
        return f"{self.text(node.parts[0])}[{joined(*map(subscript, node.detail))}]"

    def _split(self, node):
        return f"{self.called('split', node)}[{node.detail}]"

    def _reduce(self, node):
        kind, axis = node.detail
        keeps = len(node.shape) == len(node.parts[0].shape)
        return self.called(REDUCTIONS.get(kind, kind), node, axis, "keep_dims=True" * keeps)

    def _scan(self, node):
        kind, axis, is_reversed = node.detail
        name = {"sum": "cumsum", "product": "cumprod", "max": "associative_scan"}[kind]
        return self.called(name, node, axis, "larger" * (kind == "max"), f"reverse={is_reversed}")

    def _sort(self, node):
        return self.called("sort", node, f"descending={node.detail}")

    def _histogram(self, node):
        return self.called("histogram", node, node.shape[0])

    def _dot(self, node):
        return self.called("dot", node, f"input_precision={node.detail!r}" * bool(node.detail))

    def _point(self, node):
        return f"({node.detail} + {self.bare(node.parts[0])})"

    def _advance(self, node):
        return f"({self.text(node.parts[0])} + {self.bare(node.parts[1])})"

    def accessed(self, name, node, *options):
        address, *values = node.parts
        values = [self.text(value) for value in values]
        if address.op == "box":
            return self.boxed(name, address, values)
        pointer, *mask = self.texts(address)
        order = [*mask, *values] if name == "load" else [*values, *mask]
        return f"tl.{name}({joined(pointer, *(order if mask or name != 'load' else []), *options)})"

    def boxed(self, name, box, values):
        pointer, *rest = [self.bare(part) for part in box.parts]
        strides, origin, extents = (as_tuple(rest[i : i + 2]) for i in (0, 2, 4))
        if box.detail == "descriptor":
            made = f"tl.make_tensor_descriptor({pointer}, {extents}, {strides}, {box.shape})"
            return f"{made}.{name}({joined(origin, *values)})"
        made = f"tl.make_block_ptr({pointer}, {extents}, {strides}, {origin}, {box.shape}, (1, 0))"
        return f"tl.{name}({joined(made, *values)}, boundary_check=(0, 1))"

    def _load(self, node):
        return self.accessed("load", node)

    def _store(self, node):
        return [self.accessed("store", node)]

    def _exchange(self, node):
        return self.accessed(f"atomic_{node.detail}", node)

    def _atomic(self, node):
        return [self.accessed(f"atomic_{node.detail}", node, "sem='relaxed'")]

    def _barrier(self, node):
        return ["tl.debug_barrier()"]
