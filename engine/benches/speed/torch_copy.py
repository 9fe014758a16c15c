"""Times PyTorch's copy_ as timer.rs does. Each argument is a shape; each output line is µs."""

import statistics
import sys

import torch

DTYPES = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def view(memory: torch.Tensor, size: int, extent: list[int], pitch: int, rows: int, offset: int) -> torch.Tensor:
    width, height, depth = extent
    strides = (pitch * rows // size, pitch // size, 1)
    return memory.view(DTYPES[size]).as_strided((depth, height, width // size), strides, offset // size)


def microseconds(source: torch.Tensor, target: torch.Tensor, eviction: torch.Tensor) -> float:
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    eviction.sum()
    before.record()
    target.copy_(source)
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) * 1e3


def main() -> None:
    capacity = int(sys.argv[1])
    memory = [torch.randint(256, (capacity,), dtype=torch.uint8, device="cuda") for _ in range(2)]
    eviction = torch.ones(128 << 20, device="cuda")
    for shape in sys.argv[2:]:
        *extent, src_pitch, src_rows, dst_pitch, dst_rows, offset, size = map(int, shape.split(","))
        source = view(memory[0], size, extent, src_pitch, src_rows, offset)
        target = view(memory[1], size, extent, dst_pitch, dst_rows, 0)
        target.zero_()
        median = statistics.median(microseconds(source, target, eviction) for _ in range(41))
        if not torch.equal(source, target):
            sys.exit(f"wrong bytes for {shape}")
        print(median)


main()
