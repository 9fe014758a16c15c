/* Just enough of all three libraries to be loaded or refused. */

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

/* A test finds the marker in a copy of the library, and writes its own answers behind it. */
static volatile struct {
    char marker[16];
    int version, status;
} answers = {"impostor answers", 13000, 0};

#ifdef NEEDS_NEIGHBOUR
int cuMemcpy3D_v2(const void *copy);
EXPORT int neighbours_copy(const void *copy) { return cuMemcpy3D_v2(copy); }
#else
EXPORT int cuMemcpy3D_v2(const void *copy) { return copy ? answers.status : 1; }
#endif
EXPORT int cuMemcpy2D_v2(const void *copy) { return copy ? answers.status : 1; }
EXPORT int cudaMemcpy3DPeer(const void *copy) { return copy ? answers.status : 1; }
EXPORT int hipDrvMemcpy3D(const void *copy) { return copy ? answers.status : 1; }

/* It takes a while, as the real calls do, so that threads which load at once can meet. */
static int answer(int *out, int version) {
    for (volatile int i = 0; i < 200000; i++) continue;
    *out = version;
    return answers.status;
}

EXPORT int cuDriverGetVersion(int *out) { return answer(out, answers.version); }
EXPORT int cudaRuntimeGetVersion(int *out) { return answer(out, answers.version); }
EXPORT int cudaDriverGetVersion(int *out) { return answer(out, 12040); }
EXPORT int hipRuntimeGetVersion(int *out) { return answer(out, answers.version); }

/* With these, the example takes this HIP for a GPU. Nothing ever reads the address. */
EXPORT int hipGetDeviceCount(int *out) { return answer(out, 1); }
EXPORT int hipMalloc(void **out) { return *out = (void *)4096, answers.status; }
