"""Times the peers' copies, as timer.rs does.

The first argument names the peer. The second is "events" for the GPU's time from a cold cache, or else the number of
CPU threads for a measurement of wall time. Each input line is a request, as peers.rs writes it. Each output line is a
request's microseconds, or "nan" if the peer has no such operation.
"""

import ctypes
import functools
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

RUNS = 15
# Any other failure only means that the peer cannot run here.
WRONG_BYTES_STATUS = 3
CUTENSOR_NOT_SUPPORTED = 15

Work = Callable[[], object]

# CCCL is a library of templates, so this is compiled for each size of element and each number of axes.
CCCL_SOURCE = """
#include <cuda/mdspan>

using Element = cuda::std::conditional_t<SIZE == 1, char, cuda::std::conditional_t<SIZE == 2, short,
    cuda::std::conditional_t<SIZE == 4, int, long>>>;
using Numbers = cuda::std::array<int, RANK>;
using Shape = cuda::std::dextents<int, RANK>;
using Mapping = cuda::layout_stride_relaxed::mapping<Shape>;

extern "C" void copy_view(Element *from, Element *to, const Numbers *shape, const Numbers *strides, int offset) {
    Mapping mapping(Shape(*shape), Mapping::strides_type(*strides), offset);
    cuda::device_mdspan<const Element, Shape, cuda::layout_stride_relaxed> src(from, mapping);
    cuda::copy(src, cuda::device_mdspan<Element, Shape>(to, Shape(*shape)), cuda::stream_ref(cudaStreamLegacy));
}
"""


def placed(tensor: torch.Tensor, memory: str) -> torch.Tensor:
    return tensor.cuda() if memory == "device" else tensor.cpu().pin_memory() if memory == "pinned" else tensor.cpu()


def brought(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    return tensor.to(device, non_blocking=device.type == "cuda")


@dataclass
class Side:
    dtype: str
    shape: list[int]
    strides: list[int]
    offset: int
    # The kind of indices, the first axis that they count, the number of such axes, and the number of entries. Indices
    # of the kind "along" also have strides.
    selection: tuple[str, int, int, int, list[int]] | None

    def flipped_axes(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.strides) if stride < 0 and self.shape[axis] > 1]

    def lowest(self) -> int:
        return self.offset + sum(self.strides[axis] * (self.shape[axis] - 1) for axis in self.flipped_axes())

    def end(self) -> int:
        reach = sum(abs(stride) * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True))
        return self.lowest() + reach + 1

    def random_memory(self, count: int | None = None, memory: str = "device") -> torch.Tensor:
        """No float in it is a NaN."""
        dtype = getattr(torch, self.dtype)
        data = torch.randint(256, ((count or self.end()) * dtype.itemsize,), dtype=torch.uint8, device="cuda")
        return placed(data & (1 if dtype == torch.bool else 0xBF), memory).view(dtype)

    def unflipped(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self.shape, [abs(stride) for stride in self.strides], self.lowest())

    def selected_shape(self) -> list[int]:
        assert self.selection
        _, axis, axes, count, _ = self.selection
        return [*self.shape[:axis], count, *self.shape[axis + axes :]]

    def random_indices(self, memory: str) -> Callable[[torch.device], list[torch.Tensor]]:
        """The result brings a tensor for each selected axis to a device. No index is the padding, and an index repeats
        only if there are too few."""
        assert self.selection
        kind, axis, axes, count, strides = self.selection
        lens, shape = self.shape[axis : axis + axes], self.selected_shape() if kind == "along" else [count]
        flat = torch.randperm(max(count, math.prod(lens)), device="cuda")[:count] % math.prod(lens)
        if kind == "along":
            lines = torch.randint(lens[0], (*self.shape[:axis], 1, *self.shape[axis + 1 :]), device="cuda")
            flat = (lines + flat.view(-1, *[1] * (len(self.shape) - axis - 1))) % lens[0]
            flat = flat[tuple(slice(None if stride else 1) for stride in strides)]
            flat = flat.new_empty_strided(flat.shape, [abs(stride) for stride in strides]).copy_(flat)
        parts = [part.contiguous() for part in torch.unravel_index(flat, lens)] if axes > 1 else [flat]
        parts = [placed(part, "pageable" if kind == "host" else memory) for part in parts]
        if kind == "along":
            return lambda device: [brought(parts[0], device).expand(shape)]
        return lambda device: [brought(part, device) for part in parts]


@dataclass
class Copy:
    effect: str
    channel_axis: int
    src: Side
    dst: Side

    def is_plain(self) -> bool:
        return self.effect == "copy" and self.src.dtype == self.dst.dtype and not self.selects()

    def selects(self) -> bool:
        return bool(self.src.selection or self.dst.selection)

    def channel_shape(self, shape: list[int]) -> list[int]:
        return [length if axis == self.channel_axis else 1 for axis, length in enumerate(shape)]

    def check(self, result: torch.Tensor, source: torch.Tensor) -> None:
        """A peer rounds in its own way, so only plain copies are compared."""
        if self.is_plain() and not torch.equal(result, source.flip(self.src.flipped_axes())):
            print(f"wrong bytes for {self.src}", file=sys.stderr)
            sys.exit(WRONG_BYTES_STATUS)


@dataclass
class Request:
    # The memory of the source, of the destination and of the indices.
    memories: list[str]
    is_in_place: bool
    joined_axis: int
    copies: list[Copy]


def gathering(side: Side, source: torch.Tensor, memory: str) -> Callable[[torch.Tensor | None], torch.Tensor]:
    """The result takes a tensor to write, if there is a suitable one."""
    assert side.selection
    (kind, axis, axes, _, _), indices = side.selection, side.random_indices(memory)

    def gather(out: torch.Tensor | None) -> torch.Tensor:
        near = indices(source.device)
        if axes > 1:
            return source[(*[slice(None)] * axis, *near)]
        return (torch.gather if kind == "along" else torch.index_select)(source, axis, near[0], out=out)

    return gather


def scattering(side: Side, target: torch.Tensor, memory: str) -> Callable[[torch.Tensor], object]:
    assert side.selection
    (kind, axis, axes, _, _), indices, shape = side.selection, side.random_indices(memory), side.selected_shape()

    def scatter(values: torch.Tensor) -> object:
        near = indices(target.device)
        values = values.to(target.device, target.dtype, non_blocking=target.is_cuda).expand(shape)
        if axes > 1:
            return target.__setitem__((*[slice(None)] * axis, *near), values)
        return (target.scatter_ if kind == "along" else target.index_copy_)(axis, near[0], values)

    return scatter


def torch_copy(request: Request, copy: Copy) -> Work:
    src, dst, (src_memory, dst_memory, index_memory) = copy.src, copy.dst, request.memories
    memory = dst.random_memory(max(dst.end(), 8 * src.end()) + 7 & ~7 if request.is_in_place else None, dst_memory)
    target = dst.unflipped(memory)
    source = src.unflipped(
        memory.view(getattr(torch, src.dtype)) if request.is_in_place else src.random_memory(None, src_memory)
    )
    scatter = dst.selection and scattering(dst, target, index_memory)
    if copy.effect == "fill":
        value = torch.ones((), dtype=target.dtype, device=target.device)
        return lambda: scatter(value) if scatter else target.fill_(1)
    if copy.effect == "pattern":
        words = torch.arange(dst.shape[-1], device=target.device).to(target.dtype)
        return lambda: scatter(words) if scatter else target.copy_(words)
    gather = src.selection and gathering(src, source, index_memory)
    # A tensor has no negative strides, so a flip is a copy of its own. Only a plain copy is timed with its flips.
    flips = sorted(set(src.flipped_axes()) ^ set(dst.flipped_axes())) if copy.is_plain() else []
    is_near = source.device == target.device and not scatter and not request.is_in_place
    shape = list((gather(None) if gather else source).shape)
    scale, bias = (torch.rand(copy.channel_shape(shape), device=source.device) for _ in range(2))
    stored_scale = placed(scale, index_memory)
    can_scale_into = is_near and target.dtype.itemsize > 1 and target.is_floating_point()

    def work() -> object:
        values = source
        if gather:
            values = gather(target if is_near and copy.effect == "copy" and src.dtype == dst.dtype else None)
        if copy.effect != "copy":
            values = values.float() if "float8" in src.dtype or src.dtype in ("uint16", "uint32", "uint64") else values
            out = target if can_scale_into else None
            if copy.effect == "scale":
                values = torch.addcmul(bias, values, scale, out=out)
            else:
                values = torch.mul(values, brought(stored_scale, source.device), out=out)
        if flips:
            values = values.flip(flips)
            # If the flip already has the destination's layout, nothing more is timed.
            if is_near and values.stride() == target.stride():
                return values
        if values is source and request.is_in_place:
            values = source.clone()
        if scatter:
            return scatter(values)
        return target if values is target else target.copy_(values, non_blocking=dst_memory != "pageable")

    result = work()
    if is_near and not dst.flipped_axes():
        copy.check(result, source)
    return work


def torch_work(request: Request) -> Work:
    if request.joined_axis >= 0:
        sources = [copy.src.unflipped(copy.src.random_memory()) for copy in request.copies]
        joined = torch.cat(sources, request.joined_axis).contiguous()
        return lambda: torch.cat(sources, request.joined_axis, out=joined)
    works = [torch_copy(request, copy) for copy in request.copies]
    return lambda: [work() for work in works]


def microseconds(request: Request, work: Work, eviction: torch.Tensor | None) -> float:
    """Without a buffer that evicts the cache, this is wall time."""

    def wall_time() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6

    def gpu_time(eviction: torch.Tensor) -> float:
        before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(1 + len(request.copies) // 20):
            eviction.sum()
        before.record()
        work()
        after.record()
        after.synchronize()
        return float(before.elapsed_time(after)) * 1e3

    if eviction is not None:
        return statistics.median(gpu_time(eviction) for _ in range(RUNS))
    first = wall_time()
    return first if first > 20_000 else statistics.median(wall_time() for _ in range(5))


def time_torch(request: Request, eviction: torch.Tensor | None) -> float:
    try:
        return microseconds(request, torch_work(request), eviction)
    except (RuntimeError, NotImplementedError):
        # PyTorch lacks many operations for its newer types, and takes at most 25 axes.
        return math.nan


def time_plain(request: Request, eviction: torch.Tensor | None, prepare: Callable[..., Work | None]) -> float:
    """Times a peer that only copies. `prepare` takes the copy and both memories, and may refuse with None."""
    copy = request.copies[0]
    if len(request.copies) > 1 or not copy.is_plain():
        return math.nan
    src, dst = copy.src.random_memory(), copy.dst.random_memory()
    work = prepare(copy, src, dst)
    if work is None:
        return math.nan
    elapsed = microseconds(request, work, eviction)
    copy.check(copy.dst.unflipped(dst), copy.src.unflipped(src))
    return elapsed


def c_array(item_type: Any, numbers: list[int]) -> Any:
    return (item_type * len(numbers))(*numbers)


def cutensor_work(copy: Copy, src: torch.Tensor, dst: torch.Tensor) -> Work | None:
    """cuTENSOR has only floats, so elements go as floats of their size. It takes no negative stride."""
    from cuda.pathfinder import load_nvidia_dynamic_lib

    library, size = ctypes.CDLL(load_nvidia_dynamic_lib("cutensor").abs_path), src.element_size()
    if size not in (2, 4, 8) or min(copy.src.strides) < 0:
        return None
    data_type, one = {2: (2, ctypes.c_float(1)), 4: (0, ctypes.c_float(1)), 8: (1, ctypes.c_double(1))}[size]
    compute = ctypes.c_void_p.in_dll(library, f"CUTENSOR_COMPUTE_DESC_{max(32, 8 * size)}F")
    handle, from_tensor, to_tensor, permutation, preference, plan = (ctypes.c_void_p() for _ in range(6))
    addresses = [src.data_ptr() + copy.src.offset * size, dst.data_ptr() + copy.dst.offset * size]
    modes, identity, default_algorithm = c_array(ctypes.c_int32, list(range(len(copy.src.shape)))), 1, -1

    def describe(tensor: ctypes.c_void_p, side: Side, address: int) -> Any:
        shape, strides = (c_array(ctypes.c_int64, numbers) for numbers in (side.shape, side.strides))
        return library.cutensorCreateTensorDescriptor(
            handle, ctypes.byref(tensor), len(shape), shape, strides, data_type, math.gcd(address, 256)
        )

    status = (
        library.cutensorCreate(ctypes.byref(handle))
        or describe(from_tensor, copy.src, addresses[0])
        or describe(to_tensor, copy.dst, addresses[1])
        or library.cutensorCreatePermutation(
            handle, ctypes.byref(permutation), from_tensor, modes, identity, to_tensor, modes, compute
        )
        or library.cutensorCreatePlanPreference(handle, ctypes.byref(preference), default_algorithm, 0)
        or library.cutensorCreatePlan(handle, ctypes.byref(plan), permutation, preference, ctypes.c_uint64(0))
    )
    if status == CUTENSOR_NOT_SUPPORTED:
        return None
    if status:
        raise RuntimeError(f"cuTENSOR gave the status {status} for {copy.src}")
    return lambda: library.cutensorPermute(handle, plan, ctypes.byref(one), *map(ctypes.c_void_p, addresses), None)


def cccl_variant(copy: Copy) -> tuple[int, int]:
    return getattr(torch, copy.src.dtype).itemsize, len(copy.src.shape)


@functools.cache
def cccl_library(variant: tuple[int, int]) -> ctypes.CDLL:
    from cuda.cccl import get_include_paths

    flags = ["-std=c++17", "-O3", "-DNDEBUG", "-arch=native", "--shared", "-Xcompiler=-fPIC", "-x", "cu"]
    flags += [f"-I{get_include_paths().libcudacxx}", f"-DSIZE={variant[0]}", f"-DRANK={variant[1]}"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", *flags, "-", "-o", f"{folder}/copy.so"], input=CCCL_SOURCE.encode(), check=True)
        return ctypes.CDLL(f"{folder}/copy.so")


def cccl_work(copy: Copy, src: torch.Tensor, dst: torch.Tensor) -> Work | None:
    """The wrapper gives CCCL offsets of 32 bits, so larger tensors are left out."""
    if max(src.numel(), dst.numel()) >= 1 << 31 or not copy.dst.unflipped(dst).is_contiguous():
        return None
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (src, copy.dst.unflipped(dst))]
    numbers = [c_array(ctypes.c_int, numbers) for numbers in (copy.src.shape, copy.src.strides)]
    return functools.partial(cccl_library(cccl_variant(copy)).copy_view, *pointers, *numbers, copy.src.offset)


def xla_function(copy: Copy) -> tuple[Callable[[Any], Any], int]:
    """The view as operations that XLA fuses into one kernel, and the elements that it takes."""
    import jax
    import jax.numpy as jnp

    src = copy.src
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
        if copy.effect in ("scale", "stored_scale"):
            scale = jnp.arange(1, 1 + src.shape[copy.channel_axis], dtype="float32").reshape(
                copy.channel_shape(src.shape)
            )
            box = box.astype("float32") * scale - scale
        return box.astype(copy.dst.dtype)

    return jax.jit(view), whole[0] * strides[0]


def time_xla(request: Request, eviction: torch.Tensor | None) -> float:
    """XLA has a stream of its own, so its kernels are timed by the profiler instead of by events."""
    import jax

    copy = request.copies[0]
    if len(request.copies) > 1 or copy.selects() or eviction is None:
        return math.nan
    function, count = xla_function(copy)
    memory = copy.src.random_memory(copy.src.lowest() + count)
    aligned = memory[copy.src.lowest() :].clone()
    torch.cuda.synchronize()
    argument = jax.dlpack.from_dlpack(aligned)
    copy.check(torch.from_dlpack(function(argument).block_until_ready()), copy.src.unflipped(memory))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(RUNS):
            eviction.sum()
            torch.cuda.synchronize()
            function(argument).block_until_ready()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    own = [event for event in kernels if "at::native" not in event.name and "Memset" not in event.name]
    return float(sum(event.device_time for event in own)) / RUNS


def parse(fields: list[Any]) -> Request:
    memories, is_in_place, joined_axis, parts = fields
    copies = [Copy(effect, axis, Side(*src), Side(*dst)) for effect, axis, src, dst in parts]
    return Request(memories, is_in_place, joined_axis, copies)


def main() -> None:
    peer, clock = sys.argv[1:]
    requests = [fields and parse(fields) for fields in map(json.loads, sys.stdin)]
    eviction = torch.ones(128 << 20, device="cuda") if clock == "events" else None
    if eviction is None:
        torch.set_num_threads(int(clock))
    if peer == "cccl":
        copies = [request.copies[0] for request in requests if request and request.copies[0].is_plain()]
        list(ThreadPoolExecutor().map(cccl_library, set(map(cccl_variant, copies))))
    copiers: dict[str, Callable[..., Work | None]] = {
        "cutensor": cutensor_work,
        "cccl": cccl_work,
    }
    for request in requests:
        if request is None:
            print(math.nan)
        elif peer in copiers:
            print(time_plain(request, eviction, copiers[peer]))
        else:
            print({"torch": time_torch, "xla": time_xla}[peer](request, eviction))


main()
