"""Kernels and operations as calls of XLA's."""

import numpy as np
import pytest

import tegula
from framework_kernels import (
    accumulate,
    add,
    axpy,
    require_positive,
    scale_rows,
    show,
    store_through,
    tuned,
)
from op_cases import CASES, leaky
from tegula import cute, ops, triton

jax = pytest.importorskip("jax")
tj = pytest.importorskip("tegula.jax")
jnp = jax.numpy

pytestmark = pytest.mark.usefixtures("platform")
on_the_simulator = pytest.mark.parametrize("platform", ["cpu"], indirect=True)


@tj.custom_call
def added(x, y):
    out = tj.empty(x.shape, x.dtype)
    add[lambda meta: (triton.cdiv(x.size, meta["BLOCK"]),)](x, y, out, x.size)
    return out


@tj.custom_call
def updated(factor, x, y):
    axpy(factor, x, y)
    return y


def test_kernels_of_both_dialects_run_among_other_operations():
    def function(x):
        return updated(3.0, x, added(x + 1, x)) * 2

    x = jnp.arange(200.0)
    for version in (function, jax.jit(function)):
        np.testing.assert_array_equal(version(x), 10 * x + 2)
    text = jax.jit(function).lower(x).as_text()
    assert text.count("custom_call @tegula") == 2 and "callback" not in text


def test_a_write_leaves_the_old_array_as_it_was():
    x = jnp.arange(9.0)
    for version in (lambda x: (updated(1.0, x, x), x), jax.jit(lambda x: (updated(1.0, x, x), x))):
        new, old = version(x)
        assert new.tolist() == list(range(0, 18, 2)) and old.tolist() == x.tolist() == [*range(9)]


def test_a_call_works_under_vmap_and_scan():
    x = jnp.arange(15.0).reshape(3, 5)
    np.testing.assert_array_equal(jax.vmap(updated, (None, 0, None))(2.0, x, x[0]), 2 * x + x[0])
    total, _ = jax.lax.scan(lambda total, row: (added(total, row), None), jnp.zeros(5), x)
    np.testing.assert_array_equal(total, x.sum(0))


def test_a_kernel_is_tuned_and_then_runs_once(platform):
    kernel = tuned(accumulate)

    @tj.custom_call
    def function(x):
        total = tj.full(x.shape, 5, x.dtype)
        kernel[lambda meta: (triton.cdiv(x.size, meta["BLOCK"]),)](total, x, x.size)
        return {"total": total, "size": x.size}

    x = jnp.arange(300.0)
    result = jax.jit(function)(x)
    np.testing.assert_array_equal(result["total"], x + 5)
    assert result["size"] == 300 and len(kernel.configs_timings) == (2 if platform == "gpu" else 0)


def test_a_kernel_can_take_a_view():
    @tj.custom_call
    def function(x):
        view, out = x.T[1:], tj.empty((2, 8), x.dtype)
        scale_rows[(2,)](view, out, *view.stride(), 2.0, WIDTH=8)
        return out

    x = jnp.arange(24.0).reshape(8, 3)
    np.testing.assert_array_equal(function(x), 2 * x.T[1:])


VIEWS = {
    "turned": lambda x: x.swapaxes(0, 2),
    "sliced": lambda x: x[1, ::-2, None, 1:5],
    "split": lambda x: x.mT[..., 1:].reshape(2, 2, 3, -1),
    "merged": lambda x: x.T.reshape(-1),
    "element": lambda x: x[..., -1][1, 2],
    "empty": lambda x: x[:, 3:1].reshape(0, 5),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_placeholder_has_the_views_of_an_array(name):
    x = np.arange(48, dtype=np.float32).reshape(2, 4, 6)
    np.testing.assert_array_equal(tj.custom_call(VIEWS[name])(x), VIEWS[name](x), strict=True)


def test_a_placeholder_can_be_assigned_to():
    @tj.custom_call
    def function(x):
        x[0], x[1:, 1:] = 7, x[0, 1:].copy()
        return x

    assert function(jnp.arange(6).reshape(2, 3)).tolist() == [[7, 7, 7], [3, 1, 2]]


def test_subnormal_numbers_are_kept():
    x = np.full(4, 1e-40, np.float32)
    np.testing.assert_array_equal(np.asarray(added(x, x)), x + x)


def test_a_kernel_that_only_prints_is_kept(capfd):
    jax.jit(lambda x: (tj.custom_call(lambda x: show[(1,)](x) and None)(x), x)[1])(jnp.full(1, 42))
    jax.effects_barrier()
    assert "first: 42" in capfd.readouterr().out


@on_the_simulator
def test_a_fault_is_an_error_of_xla():
    @tj.custom_call
    def overrun(x):
        out = tj.empty(3, x.dtype)
        add[(1,)](x, x, out, x.size)
        return out

    with pytest.raises(Exception, match=r"framework_kernels.py:\d+: write past the end of `out`"):
        jax.jit(overrun)(jnp.ones(8)).block_until_ready()


@on_the_simulator
def test_a_failed_assertion_is_an_error_of_xla():
    @tj.custom_call
    def checked(x):
        require_positive[(1,)](x, debug=True)
        return added(x, x)

    with pytest.raises(Exception, match="not positive"):
        jax.jit(checked)(jnp.zeros(1)).block_until_ready()


def test_arguments_are_checked_when_the_call_is_made():
    like = cute.runtime.make_fake_compact_tensor(cute.Float32, (cute.sym_int(divisibility=4),))
    compiled = cute.compile(axpy, 1.0, like, like)
    function = tj.custom_call(lambda x, y: compiled(1.0, x, y, None) or y)
    assert function(jnp.ones(8), jnp.ones(8)).tolist() == [2] * 8
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*is 6, but must be a multiple of 4"):
        function(jnp.ones(6), jnp.ones(6)).block_until_ready()


@on_the_simulator
def test_a_direct_write_to_an_array_is_made_with_a_warning():
    x, y = jnp.arange(4.0).block_until_ready(), (jnp.arange(4.0) + 1).block_until_ready()
    with pytest.warns(tegula.KernelWarning, match="`y`, a JAX array"):
        axpy(1.0, x, y)
    with pytest.warns(tegula.KernelWarning, match="`out`, a JAX array"):
        add[(1,)](x, y, y, 4)
    assert y.tolist() == [1, 4, 7, 10]


MISTAKES = {
    "`out` is a JAX array": lambda x: ops.copy(x, x + 1),
    "being traced by JAX": jax.jit(lambda x: axpy(1.0, x, x)),
    "may write to `y`, but": lambda x: tj.custom_call(axpy)(1.0, x, x),
    "the graph does not know of": lambda x: tj.custom_call(lambda y: axpy(1.0, x, y) or y)(x),
    "a graph cannot know of": tj.custom_call(
        lambda x: store_through[(1,)](x.view(4).new_empty(1, dtype="int64"))
    ),
    "has no values": tj.custom_call(np.asarray),
    "an array has no values": tj.custom_call(lambda x: x[0] == 1),
    "is outside an array": tj.custom_call(lambda x: x[4]),
    "can be assigned": tj.custom_call(lambda x: x.__setitem__(0, np.array(2, np.int32))),
    "only a function under": lambda x: tj.empty(3, x.dtype),
    "`weight` must have the shape": jax.jit(lambda x: ops.rms_norm(x, x[:2])),
    "needs the activation's": jax.grad(
        lambda x: ops.matmul(x[None], x[:, None], activation=leaky)[0, 0]
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused(message):
    with jax.enable_x64(), pytest.raises(tegula.ArgumentError, match=message):
        MISTAKES[message](x := jnp.ones(4, "float32"))
    assert x.tolist() == [1] * 4


def attention(q, k, v):
    scores = q.swapaxes(1, 2) @ k.mT / 4
    return jax.nn.softmax(jnp.where(jnp.tri(k.shape[2], dtype=bool), scores, -jnp.inf)) @ v


def losses(x, y):
    return -jax.nn.log_softmax(x)[jnp.arange(len(y)), y]


REFERENCES = {
    "matmul": lambda a, b: a @ b.T,
    "matmul_fused": lambda a, b, bias: jax.nn.gelu(a @ b + bias, approximate=False),
    "matmul_custom": lambda a, b: (lambda x: jnp.where(x > 0, x, x / 4))(a @ b),
    "attention": attention,
    "softmax": jax.nn.softmax,
    "rms_norm": lambda x, weight: x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight,
    "layer_norm": lambda x, bias: jax.nn.standardize(x, epsilon=1e-3) + bias,
    "cross_entropy": lambda x, y: losses(x, y).mean(),
    "cross_entropy_rows": lambda x, y: losses(x, y) * (y != 2),
}


def with_gradients(function, arrays):
    floats = [each for each in arrays if each.dtype != np.int32]
    result, pull = jax.vjp(lambda *given: function(*given, *arrays[len(floats) :]), *floats)
    weights = jnp.linspace(-1, 2, result.size).reshape(result.shape).astype(result.dtype)
    return result, *pull(weights)


@pytest.mark.parametrize("name", CASES)
def test_an_operation_and_its_gradients_match_jax(name):
    case = CASES[name]
    arrays = case.arrays(5)
    exact = [each if each.dtype == np.int32 else each.astype(np.float32) for each in arrays]
    actual = jax.jit(lambda arrays: with_gradients(case.function, arrays))(arrays)
    with jax.default_matmul_precision("highest"):
        expected = jax.jit(lambda arrays: with_gradients(REFERENCES[name], arrays))(exact)
    tolerance = 1e-2 if case.dtype == "float16" else 1e-4
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.dtype == case.dtype and ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def test_gradients_work_under_vmap_and_checkpoint():
    x, weight = jnp.sin(jnp.arange(24.0)).reshape(2, 3, 4), jnp.arange(4.0)

    def slopes(norm):
        loss = jax.checkpoint(lambda weight, x: (norm(x, weight) ** 2).sum())
        return jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(weight, x)

    np.testing.assert_allclose(slopes(ops.rms_norm), slopes(REFERENCES["rms_norm"]), rtol=1e-4)


def test_gradients_are_summed_over_the_shards_of_a_shard_map(platform):
    x, weight = jnp.sin(jnp.arange(24.0)).reshape(6, 4), jnp.arange(4.0)
    rows = jax.sharding.PartitionSpec("rows")
    mesh = jax.sharding.Mesh(jax.devices(platform)[:2], ("rows",))

    def slopes(norm):
        def loss(x, weight):
            sharded = jax.shard_map(
                lambda x: norm(x, weight), mesh=mesh, in_specs=rows, out_specs=rows
            )
            return (sharded(x) ** 2).sum()

        return jnp.vstack(jax.jit(jax.grad(loss, (0, 1)))(x, weight))

    np.testing.assert_allclose(slopes(ops.rms_norm), slopes(REFERENCES["rms_norm"]), atol=1e-4)


def test_empty_arrays_work():
    gradient = jax.grad(lambda weight: ops.rms_norm(jnp.ones((0, 4)), weight).sum())
    assert gradient(jnp.ones(4)).tolist() == [0] * 4
    assert ops.matmul(jnp.ones((2, 0)), jnp.ones((0, 1))).tolist() == [[0], [0]]
