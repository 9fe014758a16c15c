// A runner that knows the engine's kernels by name, and runs their source with the arguments that HIP packed.

#include "../kernels_on_cpu.cpp"

extern "C" const char *run_dispatch(const char *name, const void *, size_t, const void *arguments,
                                    const unsigned sizes[3]) {
    Launch *launch = prepare_launch(name, arguments, sizes[0], sizes[1], sizes[2]);
    if (!launch) return "only the engine's kernels are known by name; try --machine-code";
    // An access to memory that is not mapped ends the program anyway.
    Allowed everything = {0, ~0ull, 1};
    size_t faults = run_launch(launch, &everything, 1);
    free_launch(launch);
    return faults ? "an access was misaligned, or the threads met different barriers" : nullptr;
}
