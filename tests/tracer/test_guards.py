"""A call never runs code that was compiled from values which have since changed."""

import dataclasses
import enum
import functools
import importlib.util
import logging
import operator
import os
import random
import sys
import types

import numpy as np
import pytest

from tegula import cute

THIS = sys.modules[__name__]
CONSTANT = 123
TABLE = {"sizes": [1, 123]}
SETTINGS = types.ModuleType("settings")
SETTINGS.size = 123
INLINED = cute.jit(lambda: None)
LOGGER = logging.Logger("guarded", 123)
PARTIAL = functools.partial(lambda size: size, size=123)
Preset = enum.Enum("Preset", {"SMALL": {"size": 123}})


class Options:
    inherited = 123

    def __init__(self):
        self.size, self.unread = 123, np.zeros(3)

    @property
    def derived(self):
        return self.size

    @classmethod
    def shared(cls):
        return cls.inherited


class Indexed:
    size = 123

    def __getitem__(self, index):
        return self.size + CONSTANT - 123


@dataclasses.dataclass
class Config:
    size: int = 123


@dataclasses.dataclass
class Derived:
    size: int = 0

    def __post_init__(self):
        self.size = CONSTANT


@dataclasses.dataclass
class Defaulted:
    size: int = dataclasses.field(default_factory=lambda: CONSTANT)


class Current:
    def __get__(self, instance, owner):
        return CONSTANT


class Sized(type):
    size = 123


class Special(metaclass=Sized):
    current = Current()
    kind = 123

    @functools.cached_property
    def cached(self):
        return 123

    def __repr__(self):
        return str(CONSTANT)


class Other(Special):
    kind = 1234


def matched():
    match [CONFIG]:
        case [Config(size=size)]:
            return size


def matched_by_value(size=123):
    match size:
        case SETTINGS.size:
            return 123
    return 1234


SPECIAL = Special()
OPTIONS, INDEXED, CONFIG = Options(), Indexed(), Config()
AS_KEY, AS_MEMBER = {OPTIONS: 0}, frozenset([OPTIONS])
WITHOUT_SOURCE = eval("lambda: CONSTANT")


def helper(size=123):
    return size


def read_constant(_=None):
    return CONSTANT


def declared():
    class Local:
        size = OPTIONS.size

    return Local.size


def attribute(owner, name, value=1234):
    return lambda patch: patch.setattr(owner, name, value, raising=False)


READS = {
    "global": (lambda: CONSTANT, attribute(THIS, "CONSTANT")),
    "global in a helper": (lambda: read_constant(), attribute(THIS, "CONSTANT")),
    "global in a callback": (lambda: sum(map(read_constant, [0])), attribute(THIS, "CONSTANT")),
    "global without source": (lambda: WITHOUT_SOURCE(), attribute(THIS, "CONSTANT")),
    "global in an operator": (lambda: INDEXED[0], attribute(THIS, "CONSTANT")),
    "global in __post_init__": (lambda: Derived().size, attribute(THIS, "CONSTANT")),
    "global in a factory": (lambda: Defaulted().size, attribute(THIS, "CONSTANT")),
    "shadowed built-in": (lambda: abs(123), attribute(THIS, "abs", lambda _: 1234)),
    "helper": (lambda: helper(), attribute(THIS, "helper", lambda: 1234)),
    "helper's code": (lambda: helper(), attribute(helper, "__code__", (lambda _: 1234).__code__)),
    "helper's default": (lambda: helper(), attribute(helper, "__defaults__", (1234,))),
    "module attribute": (lambda: SETTINGS.size, attribute(SETTINGS, "size")),
    "attribute": (lambda: OPTIONS.size, attribute(OPTIONS, "size")),
    "attribute in a class body": (lambda: declared(), attribute(OPTIONS, "size")),
    "attribute in an operator": (lambda: INDEXED[0], attribute(INDEXED, "size")),
    "absent attribute": (lambda: getattr(OPTIONS, "extra", 123), attribute(OPTIONS, "extra")),
    "property": (lambda: OPTIONS.derived, attribute(OPTIONS, "size")),
    "class attribute": (lambda: Options().inherited, attribute(Options, "inherited")),
    "class method": (lambda: OPTIONS.shared(), attribute(Options, "inherited")),
    "hidden class attribute": (lambda: OPTIONS.inherited, attribute(OPTIONS, "inherited")),
    "copied dataclass": (lambda: dataclasses.replace(CONFIG).size, attribute(CONFIG, "size")),
    "compared dataclass": (lambda: 123 if CONFIG == Config() else 1234, attribute(CONFIG, "size")),
    "absent from vars": (lambda: vars(CONFIG).get("extra", 123), attribute(CONFIG, "extra")),
    "absent from __dict__": (lambda: CONFIG.__dict__.get("extra", 123), attribute(CONFIG, "extra")),
    "global in __repr__": (lambda: int(repr(SPECIAL)), attribute(THIS, "CONSTANT")),
    "global in a class's descriptor": (lambda: Special.current, attribute(THIS, "CONSTANT")),
    "metaclass attribute": (lambda: Special.size, attribute(Sized, "size")),
    "cached property": (lambda: SPECIAL.cached, attribute(SPECIAL, "cached")),
    "class of an object": (lambda: SPECIAL.kind, attribute(SPECIAL, "__class__", Other)),
    "matched attribute": (matched, attribute(CONFIG, "size")),
    "value in a pattern": (matched_by_value, attribute(SETTINGS, "size")),
    "attribute of a key": (lambda: sum(x.size for x in AS_KEY), attribute(OPTIONS, "size")),
    "attribute of a member": (lambda: sum(x.size for x in AS_MEMBER), attribute(OPTIONS, "size")),
    "vars of a class": (lambda: vars(Options)["inherited"], attribute(Options, "inherited")),
    "__dict__ of a class": (lambda: Options.__dict__["inherited"], attribute(Options, "inherited")),
    "formatted class": (
        lambda: int(f"{Options.inherited}"),
        attribute(Options, "inherited"),
    ),
    "attrgetter": (
        lambda: sum(map(operator.attrgetter("size"), [CONFIG])),
        attribute(CONFIG, "size"),
    ),
    "counted dataclass": (
        lambda: 123 if [CONFIG].count(Config()) else 1234,
        attribute(CONFIG, "size"),
    ),
    "absent from a function": (lambda: getattr(helper, "size", 123), attribute(helper, "size")),
    "attribute of a jit function": (
        lambda: getattr(INLINED, "size", 123),
        attribute(INLINED, "size"),
    ),
    "logger's level": (lambda: LOGGER.level, attribute(LOGGER, "level")),
    "logger's effective level": (lambda: LOGGER.getEffectiveLevel(), attribute(LOGGER, "level")),
    "partial's keyword": (
        lambda: PARTIAL(),
        lambda patch: patch.setitem(PARTIAL.keywords, "size", 1234),
    ),
    "enum's value": (
        lambda: Preset.SMALL.value["size"],
        lambda patch: patch.setitem(Preset.SMALL.value, "size", 1234),
    ),
    "item": (lambda: TABLE["sizes"][1], lambda patch: patch.setitem(TABLE, "sizes", [0, 1234])),
}


def traces(capsys):
    return capsys.readouterr().out.count("tracing")


@pytest.mark.parametrize(("read", "change"), READS.values(), ids=READS)
def test_a_change_to_what_was_read_is_seen(read, change, monkeypatch, capsys):
    @cute.jit
    def function(x: cute.Int32):
        print("tracing")
        return x + read()

    assert (function(0), function(1), traces(capsys)) == (123, 124, 1)
    change(monkeypatch)
    assert (function(0), function(1), traces(capsys)) == (1234, 1235, 1)


def test_a_closure_and_a_nested_item_are_guarded():
    scale, table = 2, {"sizes": [1, 5]}
    function = cute.jit(lambda x: x * scale + table["sizes"][1])
    assert function(cute.Int32(1)) == 7
    scale = 3
    assert function(cute.Int32(1)) == 8
    table["sizes"][1] = 6
    assert function(cute.Int32(1)) == 9


def test_equal_numbers_of_other_types_or_signs_differ():
    value = 0.0
    function = cute.jit(lambda x: x / value)
    assert function(cute.Float32(1)) == np.inf
    value = -0.0
    assert function(cute.Float32(1)) == -np.inf


def test_what_cannot_be_guarded_is_traced_again(monkeypatch):
    table = np.array([1])
    for read in (
        lambda: int(os.environ.get("SIZE")),
        lambda: int(os.getenv("SIZE")),
        lambda: table[0],
    ):
        function = cute.jit(lambda x, read: x + read())
        for size in (1, 2):
            monkeypatch.setenv("SIZE", str(size))
            table[0] = size
            assert function(cute.Int32(0), read) == size
    draw = cute.jit(lambda x: x + random.getrandbits(30))
    assert len({draw(cute.Int32(0)) for _ in range(3)}) > 1


def test_what_a_trace_writes_does_not_defeat_the_cache(capsys):
    class Scaler:
        def __init__(self):
            self.factor, self.calls, self.offset = 2, 0, 0

        @cute.jit
        def __call__(self, x: cute.Int32):
            print("tracing")
            self.layout = cute.make_layout(8, stride=x)
            self.static = cute.make_layout(self.factor)
            self.offset += x
            return self.layout(cute.size(self.static)) + self.offset

    scaler = Scaler()
    for x in (1, 2, 3):
        scaler.calls += 1
        assert scaler(x) == 3 * x
    assert traces(capsys) == 1
    assert (scaler.offset, hasattr(scaler, "layout"), str(scaler.static)) == (0, False, "2:1")
    scaler.factor = 4
    assert (scaler(5), traces(capsys)) == (25, 1)


def test_a_log_that_is_only_written_does_not_defeat_the_cache():
    log = []

    @cute.jit
    def function(x: cute.Int32):
        log.append(x)
        return x

    assert (function(1), function(2), len(log)) == (1, 2, 1)


def test_a_compiled_function_is_a_snapshot(monkeypatch):
    compiled = cute.compile(cute.jit(lambda x: x + CONSTANT), cute.Int32(0))
    monkeypatch.setattr(THIS, "CONSTANT", 1234)
    assert compiled(1) == 124


def test_a_file_edited_after_its_import_does_not_change_the_function(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def scale(x):\n    return x * 2\n")
    specification = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    path.write_text("def scale(x):\n    return x * 300\n")
    assert cute.jit(module.scale)(cute.Int32(4)) == 8
