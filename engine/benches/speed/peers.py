"""Times PyTorch's and XLA's copies of strided views, as timer.rs does.

The first argument is "torch" or "xla". Each other one is a case, as JSON: the element's bytes, the
shape, and each side's strides and offset in elements. Each output line is a case's microseconds.
"""

import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

DTYPES = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
RUNS = 15
# Any other failure only means that the peer cannot run here.
WRONG_BYTES_STATUS = 3


@dataclass
class Side:
    shape: list[int]
    strides: list[int]
    offset: int

    def flipped_axes(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.strides) if stride < 0]

    def lowest(self) -> int:
        return self.offset + sum(self.strides[axis] * (self.shape[axis] - 1) for axis in self.flipped_axes())

    def random_memory(self, size: int) -> torch.Tensor:
        reach = sum(abs(stride) * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True))
        count = self.lowest() + reach + 1
        return torch.randint(256, (count * size,), dtype=torch.uint8, device="cuda").view(DTYPES[size])

    def unflipped(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self.shape, [abs(stride) for stride in self.strides], self.lowest())


def microseconds(work: Callable[[], object], eviction: torch.Tensor) -> float:
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    eviction.sum()
    before.record()
    work()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) * 1e3


def exit_for_wrong_bytes(src: Side) -> None:
    print(f"wrong bytes for {src}", file=sys.stderr)
    sys.exit(WRONG_BYTES_STATUS)


def time_torch(size: int, src: Side, dst: Side, eviction: torch.Tensor) -> float:
    source, target = src.unflipped(src.random_memory(size)), dst.unflipped(dst.random_memory(size))
    flips = src.flipped_axes()

    # A tensor has no negative strides, so a flip is a copy of its own. If that already has the
    # destination's layout, nothing more is timed.
    def work() -> torch.Tensor:
        flipped = source.flip(flips) if flips else source
        return flipped if flips and flipped.stride() == target.stride() else target.copy_(flipped)

    if not torch.equal(work(), source.flip(flips)):
        exit_for_wrong_bytes(src)
    return statistics.median(microseconds(work, eviction) for _ in range(RUNS))


def xla_function(src: Side) -> tuple[Callable[[Any], Any], int]:
    """The view as operations that XLA fuses into one kernel, and the elements that it takes."""
    import jax
    import jax.numpy as jnp

    axes = [axis for axis, stride in enumerate(src.strides) if stride != 0 and src.shape[axis] > 1]
    order = sorted(axes, key=lambda axis: -abs(src.strides[axis]))
    strides = [abs(src.strides[axis]) for axis in order] + [1]
    whole = [src.shape[order[0]] if order else 1] + [a // b for a, b in zip(strides, strides[1:], strict=False)]

    def view(memory: Any) -> Any:
        box = memory.reshape(whole)[(*(slice(src.shape[axis]) for axis in order), 0)]
        box = jnp.flip(box, [index for index, axis in enumerate(order) if src.strides[axis] < 0])
        box = box.transpose([order.index(axis) for axis in axes])
        kept = [length if axis in axes else 1 for axis, length in enumerate(src.shape)]
        return jnp.broadcast_to(box.reshape(kept), src.shape)

    return jax.jit(view), whole[0] * strides[0]


def time_xla(size: int, src: Side, eviction: torch.Tensor) -> float:
    """XLA has a stream of its own, so its kernels are timed by the profiler instead of by events."""
    import jax

    function, count = xla_function(src)
    memory = torch.randint(256, (count * size,), dtype=torch.uint8, device="cuda").view(DTYPES[size])
    torch.cuda.synchronize()
    argument = jax.dlpack.from_dlpack(memory)
    result = torch.from_dlpack(function(argument).block_until_ready())
    if not torch.equal(result, src.unflipped(memory).flip(src.flipped_axes())):
        exit_for_wrong_bytes(src)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(RUNS):
            eviction.sum()
            torch.cuda.synchronize()
            function(argument).block_until_ready()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    own = [event for event in kernels if "at::native" not in event.name and "Memset" not in event.name]
    return float(sum(event.device_time for event in own)) / RUNS


def main() -> None:
    eviction = torch.ones(128 << 20, device="cuda")
    for case in sys.argv[2:]:
        size, shape, *sides = json.loads(case)
        src, dst = (Side(shape, strides, offset) for strides, offset in sides)
        print(time_xla(size, src, eviction) if sys.argv[1] == "xla" else time_torch(size, src, dst, eviction))


main()
