"""The Python that both dialects share."""

import re

from .tree import BITWISE, COMPARISONS, READS, UPDATES
from .widening import names_set_by

INFIX = "+", "-", "*", "/", "//", "%", *BITWISE[:-1], *COMPARISONS
PREFIX = {"negative": "-", "~": "~", "not": "not "}
# Variables may also live in these.
HOMES = {"state": "State()", "items": "[0] * 4", "table": "{}"}


def indented(lines):
    return ["    " + line for line in lines or ["pass"]]


def joined(*texts):
    return ", ".join(text for text in texts if text)


def as_tuple(texts):
    return f"({joined(*texts)}{',' * (len(texts) == 1)})"


class Printer:
    """A method for an expression gives its text, and one for a statement its lines."""

    imports = decorator = tools = None

    def __init__(self, program):
        self.program, self.helpers, self.host = program, [], {}
        self.types = {x.detail: x.type for x in program.body.walk() if x.op == "argument"}

    def source(self):
        """A module with a function `launch`, of the buffers and then the arguments."""
        body = self.text(self.program.body)
        text = "\n".join([*body, *self.helpers, *self.host.values()])
        homes = [name for name in HOMES if re.search(rf"\b{name}\b", text)]
        definitions = self.definitions([f"{name} = {HOMES[name]}" for name in homes] + body)
        text += "\n".join(definitions)
        tools = {"State": "class State:\n    pass", **self.tools}
        used = [tool for name, tool in tools.items() if re.search(rf"\b{name}\b", text)]
        return "\n\n\n".join([self.imports, *used, *self.helpers, *definitions]) + "\n"

    @property
    def tensors(self):
        return [name for name, x in self.program.buffers.items() if x.space != "shared"]

    def text(self, node):
        if node.op in INFIX:
            return f"({self.infix(node)})"
        if node.op in PREFIX:
            operand = self.tested if node.op == "not" else self.text
            return f"({PREFIX[node.op]}{operand(node.parts[0])})"
        return getattr(self, f"_{node.op}")(node)

    def texts(self, node):
        return [self.text(part) for part in node.parts]

    def bare(self, node):
        """Where a Python number can stand for a constant."""
        return repr(node.detail) if node.op == "constant" else self.text(node)

    def operands(self, a, b):
        if a.type != b.type or a.type == "bool" or a.op == b.op:
            return self.text(a), self.text(b)
        return self.bare(a), self.bare(b)

    def infix(self, node):
        return f" {node.op} ".join(self.operands(*node.parts))

    def _variable(self, node):
        return node.detail

    _argument = _variable

    def _abs(self, node):
        return f"abs({self.text(node.parts[0])})"

    def tested(self, node):
        """Where Python asks for the truth by itself."""
        return self.text(node.parts[0] if node.op == "truth" else node)

    def _truth(self, node):
        return f"bool({self.tested(node)})"

    def _named(self, node):
        return f"({node.detail} := {self.text(node.parts[0])})"

    def _choose(self, node):
        condition, a, b = node.parts
        return f"({self.text(a)} if {self.tested(condition)} else {self.text(b)})"

    def _and(self, node):
        a, b = node.parts
        if a.op in COMPARISONS and b.op in COMPARISONS and a.parts[1] is b.parts[0]:
            low, middle, high = map(self.text, (*a.parts, b.parts[1]))
            return f"({low} {a.op} {middle} {b.op} {high})"
        return "({} and {})".format(*self.texts(node))

    def _or(self, node):
        return "({} or {})".format(*self.texts(node))

    def _call(self, node):
        nodes = node.walk()
        named = {x.detail for x in nodes if x.op in (*READS, *UPDATES, "argument", "point")}
        outer = named - {name for x in nodes if x.op not in UPDATES for name in names_set_by(x)}
        parameters = joined(*sorted({re.match(r"\w+", name)[0] for name in outer}))
        body = [*self.text(node.parts[0]), f"return {self.text(node.parts[1])}"]
        name = f"helper{len(self.helpers)}"
        head = [self.decorator] * node.detail + [f"def {name}({parameters}):"]
        self.helpers.append("\n".join(head + indented(body)))
        return f"{name}({parameters})"

    def _block(self, node):
        return [line for part in node.parts for line in self.text(part)]

    def _define(self, node):
        return [f"{node.detail} = {self.text(node.parts[0])}"]

    _host = _define

    def _assign(self, node):
        value = node.parts[0]
        if value.op in INFIX and value.op not in COMPARISONS:
            if (value.parts[0].op, value.parts[0].detail) == ("variable", node.detail):
                return [f"{node.detail} {value.op}= {self.operands(*value.parts)[1]}"]
        return self._define(node)

    def _swap(self, node):
        return ["{0}, {1} = {1}, {0}".format(*self.texts(node))]

    def construct(self, head, node, first=()):
        body, otherwise = (self.text(part) for part in node.parts[-2:])
        otherwise = ["else:", *indented(otherwise)] if otherwise else []
        return [f"{head}:", *indented([*first, *body]), *otherwise]

    def _if(self, node):
        return self.construct(f"{node.op} {self.tested(node.parts[0])}", node)

    _while = _if

    def _for(self, node):
        name, style, type = node.detail
        bounds = node.parts[:3]
        is_constant = all(x.op == "constant" for x in bounds)
        texts = [self.bare(x) if x.type == "int32" else self.text(x) for x in bounds]
        if texts[2] == "1":
            texts = texts[texts[0] == "0" : 2]
        style = self.ranges[style if is_constant or style != "static" else "plain"]
        # The index of a loop that is unrolled while tracing is a Python number.
        first = [f"{name} = {self.typed(name, type)}"] * is_constant
        return self.construct(f"for {name} in {style.format(joined(*texts))}", node, first)

    def _each(self, node):
        items = as_tuple([self.text(part) for part in node.parts[:-2]])
        return self.construct(f"for {node.detail[0]} in {items}", node)

    def _return(self, node):
        return [" ".join([node.op, *self.texts(node)])]

    _break = _continue = _return
