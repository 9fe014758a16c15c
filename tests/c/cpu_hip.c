/* A HIP for the tests, built on AMD's header: it reads each field by its C name and copies on the
 * CPU. It keeps HIP's reading of zero strides, and its habit of writing to a const descriptor. */

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime.h>
#include <string.h>

struct hipArray {
    size_t element_size, pitch, height;
    char bytes[];
};

hipError_t hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
    *count = 1;
    return hipSuccess;
}

hipError_t hipMalloc(void **pointer, size_t size) {
    *pointer = malloc(size);
    return hipSuccess;
}

hipError_t hipFree(void *pointer) {
    free(pointer);
    return hipSuccess;
}

hipError_t hipArray3DCreate(hipArray_t *array, const HIP_ARRAY3D_DESCRIPTOR *shape) {
    if (shape->Format != HIP_AD_FORMAT_UNSIGNED_INT8) return hipErrorNotSupported;
    size_t pitch = shape->Width * shape->NumChannels;
    *array = calloc(1, sizeof **array + pitch * shape->Height * shape->Depth);
    **array = (struct hipArray){shape->NumChannels, pitch, shape->Height};
    return hipSuccess;
}

hipError_t hipArrayDestroy(hipArray_t array) { return hipFree(array); }

static char *base(hipMemoryType type, const void *host, hipDeviceptr_t device, hipArray_t array) {
    switch (type) {
    case hipMemoryTypeHost: return (char *)host;
    case hipMemoryTypeDevice:
    case hipMemoryTypeUnified: return device;
    case hipMemoryTypeArray: return array->bytes;
    default: abort();
    }
}

#define STRIDE(p, side, of_array, field, packed) \
    (p->side##MemoryType == hipMemoryTypeArray ? p->side##Array->of_array : p->field ? p->field : p->packed)

#define ROW(p, side, y, z) \
    (base(p->side##MemoryType, p->side##Host, p->side##Device, p->side##Array) + p->side##XInBytes + \
     ((p->side##Z + z) * STRIDE(p, side, height, side##Height, Height) + p->side##Y + y) * \
         STRIDE(p, side, pitch, side##Pitch, WidthInBytes))

hipError_t hipDrvMemcpy3D(const HIP_MEMCPY3D *p) {
#ifdef BROKEN_GPU
    if (p) return BROKEN_GPU;
#endif
    for (size_t z = 0; z < p->Depth; z++)
        for (size_t y = 0; y < p->Height; y++) memmove(ROW(p, dst, y, z), ROW(p, src, y, z), p->WidthInBytes);
    if (p->srcMemoryType == hipMemoryTypeUnified) ((HIP_MEMCPY3D *)p)->srcMemoryType = hipMemoryTypeDevice;
    return hipSuccess;
}

#define SIDE_2D(side) \
    .side##XInBytes = p->side##XInBytes, .side##Y = p->side##Y, .side##MemoryType = p->side##MemoryType, \
    .side##Host = p->side##Host, .side##Device = p->side##Device, .side##Array = p->side##Array, \
    .side##Pitch = p->side##Pitch

hipError_t hipMemcpyParam2D(const hip_Memcpy2D *p) {
    HIP_MEMCPY3D copy = {SIDE_2D(src), SIDE_2D(dst), .WidthInBytes = p->WidthInBytes, .Height = p->Height, .Depth = 1};
    return hipDrvMemcpy3D(&copy);
}

hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D *p) { return hipMemcpyParam2D(p); }

#define SIDE_PARMS(side) \
    .side##XInBytes = p->side##Pos.x * (p->side##Array ? unit : 1), .side##Y = p->side##Pos.y, \
    .side##Z = p->side##Pos.z, .side##MemoryType = p->side##Array ? hipMemoryTypeArray : hipMemoryTypeDevice, \
    .side##Device = p->side##Ptr.ptr, .side##Array = p->side##Array, .side##Pitch = p->side##Ptr.pitch, \
    .side##Height = p->side##Ptr.ysize

hipError_t hipMemcpy3D(const hipMemcpy3DParms *p) {
    if (!p->srcArray == !p->srcPtr.ptr || !p->dstArray == !p->dstPtr.ptr) return hipErrorInvalidValue;
    if (p->srcPtr.xsize > p->srcPtr.pitch || p->dstPtr.xsize > p->dstPtr.pitch) return hipErrorInvalidPitchValue;
    if (p->kind > hipMemcpyDefault) return hipErrorInvalidMemcpyDirection;
    hipArray_t array = p->srcArray ? p->srcArray : p->dstArray;
    size_t unit = array ? array->element_size : 1;
    HIP_MEMCPY3D copy = {SIDE_PARMS(src), SIDE_PARMS(dst), .WidthInBytes = p->extent.width * unit,
                         .Height = p->extent.height, .Depth = p->extent.depth};
    return hipDrvMemcpy3D(&copy);
}

hipError_t hipMemcpy3DPeer(hipMemcpy3DPeerParms *p) {
    if (p->srcDevice != 0 || p->dstDevice != 1) return hipErrorInvalidDevice;
    hipMemcpy3DParms copy = {.srcArray = p->srcArray, .srcPos = p->srcPos, .srcPtr = p->srcPtr,
                             .dstArray = p->dstArray, .dstPos = p->dstPos, .dstPtr = p->dstPtr,
                             .extent = p->extent, .kind = hipMemcpyDeviceToDevice};
    return hipMemcpy3D(&copy);
}

#define ASYNC(function, Descriptor) \
    hipError_t function##Async(Descriptor *p, hipStream_t stream) { \
        return stream == hipStreamPerThread ? function(p) : hipErrorInvalidHandle; \
    }

ASYNC(hipMemcpyParam2D, const hip_Memcpy2D)
ASYNC(hipDrvMemcpy3D, const HIP_MEMCPY3D)
ASYNC(hipMemcpy3D, const hipMemcpy3DParms)
ASYNC(hipMemcpy3DPeer, hipMemcpy3DPeerParms)
