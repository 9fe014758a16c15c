/* The vendor headers behind the bindings. The build script selects one SDK at a time. */

#ifdef GPU_MEMCPY_SYS_CUDA
#include <cuda.h>
#include <cuda_runtime_api.h>
#endif

#ifdef GPU_MEMCPY_SYS_HIP
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__
#endif
#include <hip/hip_runtime.h>
#endif
