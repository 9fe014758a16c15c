"""Times the peers' copies of strided views, as timer.rs does.

The argument is "torch", "xla" or "nvmath". Each input line is a case, as peers.rs writes it. Each output
line is a case's microseconds, or "nan" if the peer has no such operation.
"""

import json
import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

RUNS = 15
# Any other failure only means that the peer cannot run here.
WRONG_BYTES_STATUS = 3


@dataclass
class Side:
    dtype: str
    shape: list[int]
    strides: list[int]
    offset: int

    def flipped_axes(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.strides) if stride < 0]

    def lowest(self) -> int:
        return self.offset + sum(self.strides[axis] * (self.shape[axis] - 1) for axis in self.flipped_axes())

    def random_memory(self, count: int | None = None) -> torch.Tensor:
        """No float in it is a NaN."""
        reach = sum(abs(stride) * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True))
        dtype = getattr(torch, self.dtype)
        size = (count or self.lowest() + reach + 1) * dtype.itemsize
        return (torch.randint(256, (size,), dtype=torch.uint8, device="cuda") & 0xBF).view(dtype)

    def unflipped(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self.shape, [abs(stride) for stride in self.strides], self.lowest())

    def random(self) -> torch.Tensor:
        return self.unflipped(self.random_memory())


@dataclass
class Case:
    kind: str
    axis: int
    sources: list[Side]
    dst: Side

    def channel_shape(self) -> list[int]:
        return [length if axis == self.axis else 1 for axis, length in enumerate(self.dst.shape)]

    def check(self, result: torch.Tensor, source: torch.Tensor) -> None:
        """A peer rounds in its own way, so only plain copies are compared."""
        src = self.sources[0]
        if src.dtype == self.dst.dtype and not torch.equal(result, source.flip(src.flipped_axes())):
            print(f"wrong bytes for {src}", file=sys.stderr)
            sys.exit(WRONG_BYTES_STATUS)


def microseconds(case: Case, work: Callable[[], object], eviction: torch.Tensor) -> float:
    def once() -> float:
        before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(1 + len(case.sources) // 20):
            eviction.sum()
        before.record()
        work()
        after.record()
        after.synchronize()
        return float(before.elapsed_time(after)) * 1e3

    return statistics.median(once() for _ in range(RUNS))


def torch_work(case: Case) -> Callable[[], object]:
    sources, axis = [side.random() for side in case.sources], case.axis
    if case.kind == "join":
        joined = torch.cat(sources, axis).contiguous()
        return lambda: torch.cat(sources, axis, out=joined)
    source, target, flips = sources[0], case.dst.random(), case.sources[0].flipped_axes()
    if case.kind == "gather":
        indices = torch.randint(source.shape[axis], (target.shape[axis],), dtype=torch.int32, device="cuda")
        return lambda: torch.index_select(source, axis, indices, out=target)
    if case.kind == "scatter":
        places = torch.randperm(target.shape[axis], device="cuda")[: source.shape[axis]]
        return lambda: target.index_copy_(axis, places, source)
    if case.kind == "scale":
        scale, bias = (torch.rand(case.channel_shape(), device="cuda") for _ in range(2))
        if not target.is_floating_point() or source.dtype == torch.uint16:
            return lambda: target.copy_(torch.addcmul(bias, source.float(), scale))
        return lambda: torch.addcmul(bias, source, scale, out=target)

    # A tensor has no negative strides, so a flip is a copy of its own. If that already has the
    # destination's layout, nothing more is timed. A conversion is timed without its flips.
    def work() -> torch.Tensor:
        flipped = source.flip(flips) if flips and source.dtype == target.dtype else source
        return flipped if flipped is not source and flipped.stride() == target.stride() else target.copy_(flipped)

    case.check(work(), source)
    return work


def time_torch(case: Case, eviction: torch.Tensor) -> float:
    return math.nan if case.kind == "other" else microseconds(case, torch_work(case), eviction)


def time_nvmath(case: Case, eviction: torch.Tensor) -> float:
    from cuda.core import Device
    from nvmath.internal.ndbuffer import NDBuffer, StridedLayout

    sides = (case.sources[0], case.dst)
    if case.kind != "copy" or sides[0].dtype != sides[1].dtype:
        return math.nan
    memories = [side.random_memory() for side in sides]
    size, stream = memories[0].element_size(), Device(0).default_stream
    src, dst = (
        NDBuffer.from_data(
            StridedLayout(side.shape, side.strides, size), memory, memory.data_ptr() + side.offset * size, side.dtype, 0
        )
        for side, memory in zip(sides, memories, strict=True)
    )
    time = microseconds(case, lambda: dst.copy_(src, stream=stream), eviction)
    case.check(sides[1].unflipped(memories[1]), sides[0].unflipped(memories[0]))
    return time


def xla_function(case: Case) -> tuple[Callable[[Any], Any], int]:
    """The view as operations that XLA fuses into one kernel, and the elements that it takes."""
    import jax
    import jax.numpy as jnp

    src = case.sources[0]
    axes = [axis for axis, stride in enumerate(src.strides) if stride != 0 and src.shape[axis] > 1]
    order = sorted(axes, key=lambda axis: -abs(src.strides[axis]))
    strides = [abs(src.strides[axis]) for axis in order] + [1]
    whole = [src.shape[order[0]] if order else 1] + [a // b for a, b in zip(strides, strides[1:], strict=False)]

    def view(memory: Any) -> Any:
        box = memory.reshape(whole)[(*(slice(src.shape[axis]) for axis in order), 0)]
        box = jnp.flip(box, [index for index, axis in enumerate(order) if src.strides[axis] < 0])
        box = box.transpose([order.index(axis) for axis in axes])
        kept = [length if axis in axes else 1 for axis, length in enumerate(src.shape)]
        box = jnp.broadcast_to(box.reshape(kept), src.shape)
        if case.kind == "scale":
            scale = jnp.arange(1, 1 + src.shape[case.axis], dtype="float32").reshape(case.channel_shape())
            box = box.astype("float32") * scale - scale
        return box.astype(case.dst.dtype)

    return jax.jit(view), whole[0] * strides[0]


def time_xla(case: Case, eviction: torch.Tensor) -> float:
    """XLA has a stream of its own, so its kernels are timed by the profiler instead of by events."""
    import jax

    if case.kind not in ("copy", "scale"):
        return math.nan
    function, count = xla_function(case)
    memory = case.sources[0].random_memory(case.sources[0].lowest() + count)
    aligned = memory[case.sources[0].lowest() :].clone()
    torch.cuda.synchronize()
    argument = jax.dlpack.from_dlpack(aligned)
    case.check(torch.from_dlpack(function(argument).block_until_ready()), case.sources[0].unflipped(memory))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(RUNS):
            eviction.sum()
            torch.cuda.synchronize()
            function(argument).block_until_ready()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    own = [event for event in kernels if "at::native" not in event.name and "Memset" not in event.name]
    return float(sum(event.device_time for event in own)) / RUNS


def main() -> None:
    time = {"torch": time_torch, "xla": time_xla, "nvmath": time_nvmath}[sys.argv[1]]
    lines, eviction = sys.stdin.readlines(), torch.ones(128 << 20, device="cuda")
    for kind, axis, sources, dst in map(json.loads, lines):
        print(time(Case(kind, axis, [Side(*side) for side in sources], Side(*dst)), eviction))


main()
