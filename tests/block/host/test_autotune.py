"""Choosing configurations, by trial on a GPU and by fit on the simulator."""

import numpy as np
import pytest

import tegula
import tegula.triton.language as tl
from tegula import triton


@triton.jit
def total(x, out, count, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK >= 32)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + at, mask=at < count, other=0)))


def blocks(*sizes, **settings):
    return [triton.Config({"BLOCK": size}, **settings) for size in sizes]


def run(device, kernel, count=1000, start=0):
    out = device.array(np.int32([start]))
    x = device.array(np.ones(count, np.int32))
    kernel[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, out, count)
    return device.numpy(out)[0]


@pytest.fixture(autouse=True)
def _empty_disk_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path))


def test_what_another_configurations_hook_wrote_is_put_back(gpu):
    clearing = blocks(32, pre_hook=lambda arguments: arguments["out"].zero_())
    kernel = triton.autotune(clearing + blocks(4096), key=[])(total)
    assert run(gpu, kernel, 2**22, start=5) == 2**22 + 5


def test_each_trial_starts_from_the_callers_data(gpu):
    @triton.autotune(blocks(32, 64), key=[])
    @triton.jit
    def append(length, items, BLOCK: tl.constexpr):
        place = tl.atomic_add(length, 1)
        tl.device_assert(place < 4)
        tl.store(items + place, 7)

    length, items = gpu.array(np.int32([1])), gpu.array(np.zeros(4096, np.int32))
    append[(3,)](length, items)
    assert gpu.numpy(items).tolist() == [0, 7, 7, 7] + [0] * 4092


@pytest.mark.parametrize("as_table", [True, False])
def test_what_trials_wrote_through_an_address_is_put_back(gpu, as_table):
    @triton.autotune(blocks(32, 64), key=[])
    @triton.jit
    def increment(place, AS_TABLE: tl.constexpr, BLOCK: tl.constexpr):
        pointer = (tl.load(place) if AS_TABLE else place).to(tl.pointer_type(tl.int32))
        tl.store(pointer, tl.load(pointer) + 1)

    counter = gpu.array(np.full(2**20, 5, np.int32))
    address = counter.data_ptr()
    increment[(1,)](gpu.array(np.int64([address])) if as_table else address, as_table)
    assert gpu.numpy(counter)[0] == 6


def test_the_quickest_wins_and_is_kept_on_disk(gpu):
    trials = []

    def tuned():
        hook = lambda arguments, exception: trials.append(arguments["BLOCK"])  # noqa: E731
        kernel = triton.autotune(blocks(32, 4096, 64), key=["count"], post_hook=hook)(total)
        assert run(gpu, kernel, 2**22) == 2**22
        return kernel.best_config.kwargs["BLOCK"]

    assert tuned() == 4096 and set(trials) == {32, 64, 4096}
    trials.clear()
    assert tuned() == 4096 and not trials


def test_tuning_waits_while_a_graph_is_captured(gpu):
    torch = pytest.importorskip("torch")
    kernel = triton.autotune(blocks(1024, 2048), key=[])(total)
    x, out = gpu.array(np.ones(1000, np.int32)), gpu.array(np.int32([0]))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[(1,)](x, out, 1000)
    graph.replay()
    assert gpu.numpy(out)[0] == 1000 and not kernel.cache


def test_a_configuration_that_fails_its_assertion_is_passed_over(device):
    kernel = triton.autotune(blocks(16, 64), key=[])(total)
    assert run(device, kernel) == 1000
    assert kernel.best_config.kwargs == {"BLOCK": 64}
    with pytest.raises(tegula.CompileError, match="no configuration of `total` fits"):
        run(device, triton.autotune(blocks(8, 16), key=[])(total))


def test_a_configuration_that_is_out_of_resources_is_passed_over(device):
    @triton.jit
    def square(x, out, K: tl.constexpr):
        rows, depths = tl.arange(0, 64), tl.arange(0, K)
        tile = tl.load(x + rows[:, None] * K + depths[None, :])
        tl.store(out + rows[:, None] * 64 + rows[None, :], tl.dot(tile, tl.trans(tile)))

    x, out = device.array(np.ones(64 * 2048, np.float16)), device.array(np.zeros(4096, np.float32))
    with pytest.raises(triton.OutOfResources, match="shared memory") as caught:
        square[(1,)](x, out, 2048, num_warps=16)
    assert caught.value.required > caught.value.limit
    configs = [triton.Config({"K": 2048}, num_warps=16), triton.Config({"K": 32})]
    triton.autotune(configs, key=[])(square)[(1,)](x, out)
    assert (device.numpy(out) == 32).all()


def test_configurations_are_pruned_for_each_key(device):
    def no_larger(configs, arguments, **keywords):
        return [config for config in configs if config.kwargs["BLOCK"] <= arguments["count"]]

    pruning = {"early_config_prune": no_larger, "perf_model": lambda **x: -x["BLOCK"], "top_k": 1}
    kernel = triton.autotune(blocks(32, 64, 128), ["count"], prune_configs_by=pruning)(total)
    for count, block in [(100, 64), (200, 128), (100, 64)]:
        assert run(device, kernel, count) == count
        assert kernel.best_config.kwargs == {"BLOCK": block}
    assert len(kernel.cache) == 2
    with pytest.raises(tegula.ArgumentError, match="left `total` no configuration"):
        run(device, kernel, 8)


def test_heuristics_see_the_configuration_and_each_other(device):
    @triton.autotune(blocks(4, 8), key=[])
    @triton.heuristics({"A": lambda x: x["n"] * x["BLOCK"], "B": lambda x: x["A"] + 1})
    @triton.jit
    def kernel(out, n, BLOCK: tl.constexpr, A: tl.constexpr, B: tl.constexpr):
        tl.store(out, B)

    out = device.array(np.int32([0]))
    kernel[(1,)](out, 10)
    assert device.numpy(out)[0] == 10 * kernel.best_config.kwargs["BLOCK"] + 1
    assert len(kernel.warmup(out, 10, grid=(1,))) == 2
    with pytest.raises(tegula.ArgumentError, match="given `BLOCK`, which its configurations set"):
        kernel[(1,)](out, 10, BLOCK=4)


def test_an_error_has_only_the_users_frames():
    @triton.autotune(blocks(4, 8), key=[])
    @triton.heuristics({})
    @triton.jit
    def kernel(out, BLOCK: tl.constexpr):
        tl.store(out, tl.arange(0, 4) + tl.arange(0, 8))

    with pytest.raises(tegula.CompileError) as caught:
        kernel[(1,)](np.int32([0]))
    assert {str(entry.path) for entry in caught.traceback} == {__file__}


def test_a_derived_tuner_can_tell_which_hooks_were_given(device):
    class Derived(triton.runtime.Autotuner):
        def __init__(self, **hooks):
            super().__init__(total, total.arg_names, blocks(64), [], None, None, **hooks)
            self.given = self.user_defined_pre_hook, self.user_defined_post_hook

    assert Derived().given == (False, False)
    assert Derived(post_hook=lambda named, exception: None).given == (False, True)
    assert run(device, Derived()) == 1000


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"key": None}, "`key` is None"),
        ({"key": [2]}, r"`key` is \[2\]"),
        ({"key": [], "restore_value": 3}, "`restore_value` is 3"),
        ({"key": [], "configs": [{"BLOCK": 32}]}, "not a `Config`"),
        ({"key": ["count", "x"]}, "`x` is in the `key` of `total`.* ndarray"),
    ],
)
def test_bad_settings_are_refused(settings, complaint):
    x = np.zeros(1, np.int32)
    with pytest.raises(tegula.ArgumentError, match=complaint) as raised:
        triton.autotune(**{"configs": blocks(32, 64)} | settings)(total)[(1,)](x, x, 1)
    assert raised.value.filename == __file__


def test_a_bad_launch_option_shows_only_the_users_frames():
    x = np.zeros(1, np.int32)
    total[(1,)](x, x, 1, 32)
    with pytest.raises(tegula.ArgumentError, match="`num_warps` is 3") as raised:
        total[(1,)](x, x, 1, 32, num_warps=3)
    assert {str(entry.path) for entry in raised.traceback} == {__file__}
