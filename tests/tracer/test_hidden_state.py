"""State that the tracer cannot carry through a run-time branch is refused, and never changed."""

import functools
import io
import itertools
import random
import types
import weakref

import numpy as np
import pytest

from tegula import cute
from tracer.harness import agrees, refusal


def update(array):
    array += 1


def mark(function):
    function.marked = True


CHANGES = {
    "array's method": (lambda: np.zeros(2), lambda x: x.fill(1)),
    "array's operator": (lambda: np.zeros(2), update),
    "array as out": (lambda: np.zeros(2), lambda x: np.add(x, 1, out=x)),
    "iterator's method": (itertools.count, lambda x: x.__next__()),
    "random number": (lambda: random.Random(1), lambda x: x.random()),
    "random choice": (lambda: random.Random(1), lambda x: x.choice("ab")),
    "text buffer": (io.StringIO, lambda x: x.write("a")),
    "function's attribute": (lambda: lambda: None, mark),
    "list's attribute": (type("Items", (list,), {"__module__": __name__}), mark),
}


@pytest.mark.parametrize(("make", "change"), CHANGES.values(), ids=CHANGES)
def test_a_hidden_change_in_a_branch_is_refused(make, change):
    def function(n):
        state = make()
        if n > 0:
            change(state)

    assert "cannot change in a run-time branch" in str(refusal(function))


def test_the_order_of_a_dict_cannot_depend_on_a_branch():
    def function(n):
        table = {"x": 1, "y": 2} if n > 0 else {"y": 3, "x": 4}
        return next(iter(table.values()))

    assert "order of its keys" in str(refusal(function))


def test_a_constant_loop_may_change_an_array(device):
    def function(a, b):
        counts = np.zeros(1, np.int64)
        for _ in range(3):
            counts += 2
            a += b * int(counts.sum())
        return a

    agrees(device, function)


def test_a_run_time_condition_is_true_or_false(device):
    agrees(device, lambda a, b: ((a > b) is True, (a > b) is not False, a is True))


class Counter:
    count = 0


def by_attribute(counter):
    def function():
        pass

    function.counter = counter
    return function


def by_property(counter):
    class Holder:
        @property
        def held(self):
            return counter

    return Holder()


def first(items):
    return next(iter(items))


ROUTES = {
    "key": (lambda x: {x: 1}, first),
    "member": (lambda x: {x}, first),
    "frozen member": (lambda x: frozenset([x]), first),
    "view": (lambda x: {1: x}.values(), first),
    "proxy": (lambda x: types.MappingProxyType({1: x}), lambda holder: holder[1]),
    "weak reference": (weakref.ref, lambda holder: holder()),
    "array of objects": (lambda x: np.array([x]), first),
    "keyword's default": (lambda x: lambda *, y=x: y, lambda holder: holder()),
    "function's attribute": (by_attribute, lambda holder: holder.counter),
    "property's closure": (by_property, lambda holder: holder.held),
    "cached closure": (lambda x: functools.cache(lambda: x), lambda holder: holder()),
    "jit closure": (lambda x: cute.jit(lambda: x), lambda holder: holder()),
}


@pytest.mark.parametrize(("hold", "reach"), ROUTES.values(), ids=ROUTES)
def test_an_object_is_carried_by_whatever_route_a_loop_reaches_it(device, hold, reach):
    def function(a, b):
        counter = Counter()
        holder = hold(counter)
        for _ in range(a):
            reach(holder).count += b
        return counter.count

    agrees(device, function, reference=lambda a, b: max(a, 0) * b)
