"""A job whose ranks compile the same kernels into one cache. Its argument is `cpu` or `cuda`."""

import os
import sys

import torch
import torch.distributed as distributed

import tegula.triton.language as tl
from tegula import ops, triton


@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=["count"])
@triton.jit
def add_erf(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + at, tl.erf(tl.load(x + at, mask=at < count)), mask=at < count)


distributed.init_process_group("gloo")
rank, device = distributed.get_rank(), sys.argv[1]
if device == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
inputs = torch.linspace(-2, 2, 600).reshape(2, 3, 100)
mine = inputs[rank].to(device)
distributed.barrier()
out = ops.softmax(mine)
add_erf[lambda meta: (triton.cdiv(300, meta["BLOCK"]),)](mine, out, 300)
total = out.cpu()
distributed.all_reduce(total)
torch.testing.assert_close(total, (inputs.softmax(-1) + inputs.erf()).sum(0))
distributed.destroy_process_group()
print(f"rank {rank} agrees")
