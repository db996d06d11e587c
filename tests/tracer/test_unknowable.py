"""Python that asks while tracing what only the running program knows is right, or is told of."""

import contextlib
import dataclasses
import math
import operator

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import cute, triton
from tracer.harness import agrees, compute, refusal


class Box:
    def __init__(self, value):
        self.value = value


@dataclasses.dataclass
class Pair:
    first: object
    second: object


def in_a_block_kernel(function):
    """Runs `function` on a run-time integer, in the other dialect."""

    @triton.jit
    def kernel(n):
        function(n)

    kernel[(1,)](5)


def is_refused(function, reason):
    assert reason in str(refusal(function))
    with pytest.raises(tegula.CompileError, match=reason):
        in_a_block_kernel(function)


def warns(function, reason):
    """What host code gives for `function` of a run-time 1."""
    with pytest.warns(tegula.KernelWarning, match=reason):
        return cute.jit(function)(cute.Int32(1))


IDENTITIES = {
    "is": lambda chosen, a: chosen is a,
    "is not": lambda chosen, a: a is not chosen,
    "operator": lambda chosen, a: operator.is_(chosen, a),
    "==": lambda chosen, a: chosen == a,
    "!= in a tuple": lambda chosen, a: (chosen, 1) != (a, 1),
    "in": lambda chosen, a: chosen in [a],
    "key": lambda chosen, a: {a: 1}.get(chosen, 0),
    "count": lambda chosen, a: [a].count(chosen),
    "id": lambda chosen, a: id(chosen) == id(a),
}


@pytest.mark.parametrize("ask", IDENTITIES.values(), ids=IDENTITIES)
def test_the_identity_of_an_object_that_a_branch_chose(ask):
    def function(n):
        a, b = Box(1), Box(2)
        ask(a if n > 0 else b, a)

    is_refused(function, "which Box this is")


def test_the_identity_of_an_object_that_a_loop_carries():
    def function(n):
        a, b, count = Box(1), Box(2), 0
        front, back = a, b
        for _ in range(n):
            front, back = back, front
            count += front is a

    is_refused(function, "which Box this is")


@pytest.mark.parametrize("name", ["is", "==", "in"])
def test_the_identity_of_a_tensor_that_a_branch_chose(name):
    def function(n):
        a, b = (cute.make_rmem_tensor(2, cute.Int32) for _ in range(2))
        IDENTITIES[name](a if n > 0 else b, a)

    assert "which Tensor this is" in str(refusal(function))


def test_identities_that_every_path_agrees_on(device):
    def function(x, y):
        a, b, c = Box(x), Box(y), Box(0)
        chosen = a if x > y else b
        same, found = chosen, 0
        if (x > 0) is True:
            found = 1
        return chosen is c, chosen is same, chosen is None, (x > 0) is (y > 0), found

    agrees(device, function)


EXAMINATIONS = {
    "str": lambda n: str(n) == str(n + 1),
    "repr": lambda n: repr(n) != repr(n + 1),
    "!=": lambda n: f"{n}" != "5",
    "format": lambda n: format(n, "d") == "5",
    "method": lambda n: "{}".format(n) == "5",  # noqa: UP032
    "percent": lambda n: "%s" % n == "5",  # noqa: UP031
    "join": lambda n: ",".join(map(str, (n, n))) == "5,5",
    "tuple": lambda n: str((n, 1)) == str((n + 1, 1)),
    "length": lambda n: len(str(n)),
    "digit": lambda n: "5" in str(n),
    "order": lambda n: sorted([n, n + 1], key=str),
    "prefix": lambda n: str(n).strip().startswith("-"),
    "member": lambda n: str(n) in {"5": 1},
    "key": lambda n: {"5": 1}.get(str(n)),
    "hash": lambda n: hash(str(n)),
}


@pytest.mark.parametrize("examine", EXAMINATIONS.values(), ids=EXAMINATIONS)
def test_the_text_of_a_run_time_value(examine):
    is_refused(examine, "can be printed, but not examined")


def test_the_text_of_an_object_that_holds_one():
    assert "not examined" in str(refusal(lambda n: str(Pair(n, 1)) == str(Pair(n + 1, 1))))


def test_the_text_of_a_layout_a_tensor_or_a_block_is_an_ordinary_string():
    def function(n):
        layout = cute.make_layout((n, 4))
        text, tensor = str(layout), cute.make_rmem_tensor(2, cute.Float32)
        assert (len(text), text[:5], text.count("?")) == (11, "(?,4)", 2)
        assert f"{text:>12}" == " (?,4):(1,?)" and {text: 1}.get(str(layout)) == 1
        assert f"in {layout}".split(":")[0] == "in (?,4)" and "f16" not in str(tensor)

    cute.jit(function)(cute.Int32(1))
    in_a_block_kernel(lambda n: tl.static_assert("fp16" not in str(tl.arange(0, 4) + n)))


def test_a_message_is_measured_and_padded_with_its_marks(capsys):
    def function(n):
        print(f"{str(n):>3}|", "=" * len(f"rows: {n}"))

    warns(function, "each run-time number in the string for one")
    assert capsys.readouterr().out == "  ?| =======\n"


def test_masks_are_told_apart_as_objects():
    def function(n):
        first, second = tl.arange(0, 4) < n, tl.arange(0, 4) > n
        tl.static_assert(first is not second and first is not True)

    in_a_block_kernel(function)


def unpack(items):
    first, second = items


def delegate(items):
    yield from items


def walk(items):
    for item in items:  # noqa: UP028
        yield item


CONSUMERS = {
    "star": lambda items: [*items],
    "arguments": lambda items: max(*items),
    "unpacking": unpack,
    "comprehension": lambda items: [x for x in items],
    "generator": lambda items: sum(x for x in items),
    "in": lambda items: 2 in items,
    "min": lambda items: min(items),
    "yield from": lambda items: [*delegate(items)],
    "a generator's loop": lambda items: [*walk(items)],
}


@pytest.mark.parametrize("consume", CONSUMERS.values(), ids=CONSUMERS)
def test_an_iterator_that_a_branch_consumes(consume):
    def function(n):
        items = iter([1, 2])
        if n > 0:
            consume(iter([1, 2]))
            consume(items)

    is_refused(function, "cannot change in a run-time branch")


@pytest.mark.parametrize("kind", [ZeroDivisionError, (KeyError, ArithmeticError)])
@pytest.mark.parametrize("divide", [operator.floordiv, operator.mod, operator.truediv])
def test_a_handler_of_a_run_time_division(kind, divide):
    def handles(n):
        try:
            return divide(7, n)
        except kind:
            return 0

    def suppresses(n):
        with contextlib.suppress(kind):
            divide(7, n)

    for function in (handles, suppresses):
        is_refused(function, "a division raises no ZeroDivisionError")


def test_a_handler_of_every_error_makes_a_division_by_zero_a_fault(device):
    def function(a, b):
        try:
            return a // b
        except Exception:
            return 0

    agrees(device, function, [(7, 2), (-7, 2)])
    with tegula.checking(), pytest.raises(tegula.KernelFault, match="zero cannot be caught"):
        compute(device, function, [(7, 0)])


def test_handlers_of_an_index_and_of_a_conversion():
    def index(n):
        with contextlib.suppress(IndexError):
            cute.make_rmem_tensor(2, cute.Int32)[n] = 1

    def convert(n):
        with contextlib.suppress(OverflowError):
            int(n * 0.5)

    warns(index, "raises no IndexError")
    warns(convert, "raises no OverflowError")


@pytest.mark.filterwarnings("error")
def test_a_static_index_under_a_handler_for_something_else():
    def function(n):
        values = cute.make_rmem_tensor(2, cute.Int32)
        with contextlib.suppress(LookupError):
            values[{"first": 0}["first"]] = n
        return values[0]

    assert cute.jit(function)(cute.Int32(3)) == 3


def test_a_handler_of_every_error_does_not_hide_what_cannot_be_compiled():
    def function(n):
        try:
            return math.sqrt(n)
        except Exception:
            return 0

    assert warns(function, "runs for every value.*known only at run time") == 0


def test_a_pattern_that_asks_for_a_truth():
    def function(n):
        match n > 0:
            case True:
                return 1
        return 0

    is_refused(function, "cannot test a run-time value")


@pytest.mark.parametrize("ask", [bool, lambda turns: turns == range(5)])
def test_a_question_about_a_run_time_range(ask):
    is_refused(lambda n: ask(range(n)), "only be the subject of a `for`")


def test_layouts_and_pointers_compare_at_run_time(device):
    def function(a, b):
        first, second = (cute.make_layout((abs(n) + 1, 2)) for n in (a, b))
        start = cute.utils.SmemAllocator().allocate_array(cute.Int32, 16)
        here, there = start + abs(a), start + abs(b)
        return first == second, first != second, here == there, here != there

    agrees(device, function, reference=lambda a, b: (abs(a) == abs(b), abs(a) != abs(b)) * 2)


@pytest.mark.parametrize("part", [lambda tensor: tensor, lambda tensor: tensor.iterator])
def test_memory_is_never_equal_to_a_number(part):
    assert not warns(lambda n: part(cute.make_rmem_tensor(1, cute.Int32)) == 0, "never equal")


def test_pointers_into_different_spaces_differ(device):
    def function(a, b):
        shared = cute.utils.SmemAllocator().allocate_array(cute.Int32, 1)
        return cute.const_expr(shared != cute.make_rmem_tensor(1, cute.Int32).iterator)

    agrees(device, function, [(0, 0)], reference=lambda a, b: True)


def update_a_field(box):
    box.value += 1


def update_a_view(box):
    box.value[0][1] = 1


def update_an_item(box):
    items = [box.value]
    items[0] += 1


@pytest.mark.parametrize("update", [update_a_field, update_a_view, update_an_item])
def test_an_array_that_a_branch_changes_indirectly(update):
    def function(n):
        box = Box(np.zeros((2, 2)))
        if n > 0:
            update(box)

    is_refused(function, "cannot change in a run-time branch")


def test_a_block_may_be_divided_under_any_handler():
    def function(n):
        with contextlib.suppress(ZeroDivisionError):
            return 7.0 / (tl.arange(0, 4) + n)

    in_a_block_kernel(lambda n: tl.static_assert(function(n).shape == (4,)))
