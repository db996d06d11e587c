"""What can be said of a program without running it: scopes, and how far widening may reach.

The sets here are upper bounds, since the compiler may fold a dependence away. Where that would
change a result, the reference refuses the program.
"""

import functools

from .tree import BITWISE, DEFINITIONS, FLOATS, READS, UPDATES, Unlawful, block

WRITES = {"store", "atomic", "exchange", "copy", "product"}
ACCESSES = WRITES | {"load", "element", "put"}
JUMPS = {"break", "continue", "return"}
# For each branch and loop, how many of its first parts decide it.
CONTROLS = {"if": 1, "while": 1, "for": 3, "choose": 1, "and": 1, "or": 1}
STOPS = {"load", "exchange", "reduce", "scan", "dot", "sort", "histogram", "shuffle", "warp"}
OPAQUE = STOPS | ACCESSES | {"gather", "contents", "vote"}


def names_set_by(node):
    if node.op == "swap":
        return [part.detail for part in node.parts]
    if node.op in ("for", "each"):
        return [node.detail[0]]
    return [node.detail] if node.op in DEFINITIONS + UPDATES else []


def check_scopes(node, known, in_loop=False):
    """Refuses a name, or a jump, that shrinking has parted from what it refers to."""
    if node.op in READS + UPDATES and node.detail not in known:
        raise Unlawful(node, "no such variable")
    if node.op in ("break", "continue") and not in_loop:
        raise Unlawful(node, "no loop to leave")
    if node.op in ("for", "each", "while"):
        *head, body, otherwise = node.parts
        for part in head:
            check_scopes(part, known)
        check_scopes(body, known | set(names_set_by(node)), True)
        return check_scopes(otherwise, known, in_loop)
    if node.op == "call":
        return check_scopes(block(node.parts), known)
    inner = set(known) if node.op == "block" else known
    for part in node.parts:
        check_scopes(part, inner, in_loop)
    if node.op in DEFINITIONS:
        known.add(node.detail)


class Reach:
    """`exact` has the nodes that may be evaluated in 64 bits, and `loaded` variables' names."""

    def __init__(self, body):
        self.nodes = body.walk()
        self.inside = {node: node.walk() for node in self.nodes if node.op in CONTROLS}
        self.sources, self.loaded = {}, set()
        for node in self.nodes:
            for name in names_set_by(node):
                self.sources.setdefault(name, []).append(node)
        self.find_loaded()
        jumps = {node for node in self.nodes if node.op in JUMPS}
        self.exact = self.slice(
            ACCESSES, jumps, lambda x: x.op == "cast" and x.parts[0].type != x.type
        )

    @functools.cached_property
    def governing(self):
        """The part of `exact` that owes nothing to a read, which may be dead, or to a doubt."""
        jumps = {node for node in self.nodes if node.op == "return" and not node.parts}
        for control, inside in self.inside.items():
            if control.op != "if" and any(node.op in WRITES for node in inside):
                jumps.update(node for node in inside if node.op in JUMPS)
        return self.slice(
            WRITES,
            jumps,
            lambda x: (
                x.op == "cast" or x.type in FLOATS or (x.op in BITWISE and self.may_be_loaded(x))
            ),
        )

    def slice(self, accesses, jumps, stops):
        """Works backwards from the accesses' addresses, and the branches and loops around them."""
        found, names, pending = set(), set(), []

        def add_controls(test):
            for control, inside in self.inside.items():
                if any(map(test, inside)):
                    found.add(control)
                    pending.extend(control.parts[: CONTROLS[control.op]])

        for node in self.nodes:
            if node.op in accesses:
                pending += node.parts if node.op in ("copy", "product") else node.parts[:1]
        add_controls(lambda x: x.op in accesses or x in jumps)
        while pending:
            node = pending.pop()
            if node.op in STOPS or stops(node):
                continue
            found.add(node)
            pending += [part for part in node.parts if part.op != "block"]
            if node.op == "call":
                pending += [x for x in node.walk() if x.op == "return"]
            if node.op in READS and node.detail not in names:
                names.add(node.detail)
                pending += self.sources[node.detail]
                add_controls(self.sources[node.detail].__contains__)
        return found

    def may_be_loaded(self, node):
        return any(
            x.op in OPAQUE or (x.op in READS and x.detail in self.loaded) for x in node.walk()
        )

    def find_loaded(self):
        count = None
        while count != len(self.loaded):
            count = len(self.loaded)
            for name, sources in self.sources.items():
                if name not in self.loaded and any(map(self.may_be_loaded, sources)):
                    self.loaded.add(name)
            for control, inside in self.inside.items():
                if any(map(self.may_be_loaded, control.parts[: CONTROLS[control.op]])):
                    self.loaded.update(name for x in inside for name in names_set_by(x))
