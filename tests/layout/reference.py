"""What a layout means, in plain Python, and random layouts to hold the algebra to it."""

import math

from hypothesis import HealthCheck, settings, strategies as st

from tegula import LayoutError, cute

quick = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def flat(tree):
    return [leaf for mode in tree for leaf in flat(mode)] if isinstance(tree, tuple) else [tree]


def count(shape):
    return math.prod(flat(shape))


def nest(items, profile):
    """`items`, an iterator, nested like `profile`."""
    if isinstance(profile, tuple):
        return tuple(nest(items, mode) for mode in profile)
    return next(items)


def digits(coordinate, shape):
    """One integer for each leaf of `shape`. The last leaf under an integer takes the excess."""
    if isinstance(coordinate, tuple):
        return [d for at, mode in zip(coordinate, shape, strict=True) for d in digits(at, mode)]
    result = []
    for extent in flat(shape)[:-1]:
        coordinate, digit = divmod(coordinate, extent)
        result.append(digit)
    return [*result, coordinate]


def at(layout, coordinate):
    pairs = zip(digits(coordinate, layout.shape), flat(layout.stride), strict=True)
    return sum(digit * stride for digit, stride in pairs)


def values(layout):
    return [at(layout, i) for i in range(count(layout.shape))]


def attempt(operation, *operands):
    """The result, or None for a refusal."""
    try:
        return operation(*operands)
    except LayoutError:
        return None


def parse(text):
    """The layout that prints as `text`."""
    shape, stride = (eval(half.replace(")", ",)")) for half in text.split(":"))
    return cute.make_layout(shape, stride=stride)


def shapes(extents=(1, 2, 2, 3, 4, 4, 6, 8), limit=256):
    leaf = st.sampled_from(extents)
    mode = leaf | st.lists(leaf, min_size=1, max_size=2).map(tuple)
    tree = leaf | st.lists(mode, min_size=1, max_size=3).map(tuple)
    return tree.filter(lambda shape: count(shape) <= limit)


@st.composite
def layouts(draw, shapes=shapes(), strides=(0, 1, 1, 2, 3, 4, 5, 6, 8, 12, 16, 24)):  # noqa: B008
    """Any layout: its leaves may overlap."""
    shape = draw(shapes)
    steps = [draw(st.sampled_from(strides)) for _ in flat(shape)]
    return cute.make_layout(shape, stride=nest(iter(steps), shape))


@st.composite
def spaced_layouts(draw, shapes=shapes(), gaps=(1, 1, 1, 2, 3)):  # noqa: B008
    """A layout in which each stride is a multiple of the span of the smaller ones."""
    shape = draw(shapes)
    extents = flat(shape)
    steps, span = [0] * len(extents), 1
    for index in draw(st.permutations(range(len(extents)))):
        steps[index] = span * draw(st.sampled_from(gaps))
        span = steps[index] * extents[index]
    return cute.make_layout(shape, stride=nest(iter(steps), shape))


def bijections(shapes=shapes()):  # noqa: B008
    return spaced_layouts(shapes, gaps=(1,))
