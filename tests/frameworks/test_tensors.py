"""PyTorch's tensors whose memory is not what it seems, and what autograd learns of writes."""

import pytest

import tegula
from framework_kernels import add, axpy
from tegula import cute

torch = pytest.importorskip("torch")

LAUNCHES = {
    "triton": lambda x, y: add[(1,)](x, y, y, 4),
    "cute": lambda x, y: axpy(1.0, x, y),
    "marked": lambda x, y: axpy(1.0, *map(cute.runtime.from_dlpack, (x, y))),
}
launches = pytest.mark.parametrize("launch", LAUNCHES.values(), ids=LAUNCHES)


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, place):
        return cls._make_wrapper_subclass(cls, (4,), (1,), storage_offset=2, device=place)

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError


def fake(place):
    with torch._subclasses.FakeTensorMode():
        return torch.empty(6, device=place)[2:]


ODD = {
    "lazily negated": lambda place: torch.ones(4, dtype=torch.cfloat, device=place).conj().imag,
    "negated view": lambda place: torch._neg_view(torch.ones(4, device=place)),
    "lazy zeros": lambda place: torch._efficientzerotensor(6, device=place)[2:],
    "being traced by PyTorch": fake,
    "Wrapper that has elements but no memory": Wrapper,
    "Tensor that has elements but no memory": lambda place: torch._to_functional_tensor(
        torch.ones(4, device=place)
    ),
    "on meta": lambda place: torch.ones(4, device="meta"),
    "have storage": lambda place: torch.ones(4, device=place).to_sparse(),
}


@launches
@pytest.mark.parametrize("message", ODD)
def test_a_tensor_whose_memory_lacks_its_values_is_refused(place, launch, message):
    y = torch.ones(4, device=place)
    with pytest.raises(tegula.ArgumentError, match=message):
        launch(ODD[message](place), y)
    assert y.tolist() == [1] * 4


def test_a_view_of_freed_storage_is_refused(place):
    x = torch.ones(8, device=place)[4:]
    x.untyped_storage().resize_(0)
    with pytest.raises(tegula.ArgumentError, match="no memory"):
        axpy(1.0, x, torch.ones(4, device=place))


@launches
def test_a_subclass_with_memory_works(place, launch):
    x = torch.nn.Parameter(torch.ones(4, device=place))
    y = torch.ones(4, device=place).as_subclass(type("Tagged", (torch.Tensor,), {}))
    launch(x, y)
    assert y.tolist() == [2] * 4


@launches
def test_autograd_notices_a_write_to_what_it_saved(place, launch):
    weight = torch.ones(4, device=place, requires_grad=True)
    x, y = torch.ones(4, device=place), torch.ones(4, device=place)
    of_x, of_y = (weight * x).sum(), (weight * y).sum()
    with torch.no_grad():
        launch(x, y)
    of_x.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        of_y.backward()


def test_an_autograd_function_answers_for_its_own_writes(place):
    class Overwrite(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            axpy(1.0, x, x)
            return x.clone()

    x = torch.ones(4, device=place)
    assert Overwrite.apply(x).tolist() == [2] * 4 and x._version == 0


def test_inference_tensors_can_be_written(place):
    with torch.inference_mode():
        x = torch.ones(4, device=place)
        axpy(1.0, x, x)
    axpy(1.0, x, x)
    assert x.tolist() == [4] * 4
