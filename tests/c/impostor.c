/* Just enough of all three libraries to be loaded or refused. Macros choose its answers. */

int cuMemcpy2D_v2(const void *copy) { return copy ? STATUS : 1; }
int cuMemcpy3D_v2(const void *copy) { return copy ? STATUS : 1; }
int cudaMemcpy3DPeer(const void *copy) { return copy ? STATUS : 1; }
int hipDrvMemcpy3D(const void *copy) { return copy ? STATUS : 1; }

static int answer(int *out, int version) {
    *out = version;
    return STATUS;
}

int cuDriverGetVersion(int *out) { return answer(out, VERSION); }
int cudaRuntimeGetVersion(int *out) { return answer(out, VERSION); }
int cudaDriverGetVersion(int *out) { return answer(out, 12040); }
int hipRuntimeGetVersion(int *out) { return answer(out, VERSION); }
