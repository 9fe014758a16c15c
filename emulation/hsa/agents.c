/* What HIP learns about the system, its agents and their memory pools. */

#include "stand_in.h"
#include <time.h>

typedef char Name[64];
typedef uint8_t ExtensionBits[128];
typedef uint16_t ThreeShorts[3];
typedef uint32_t TwoInts[2], FourInts[4];
typedef uint8_t EightBytes[8];
typedef char Uuid[21];

#define ISA_PREFIX "amdgcn-amd-amdhsa--"

static const char *gpu_name(void) { return getenv("HSA_STAND_IN_GPU"); }

/* HIP 7.2 drops a GPU that lacks this attribute, which the 6.3 headers do not name. */
enum { AGENT_INFO_SCRATCH_LIMIT_MAX = 0xA116, AGENT_INFO_SCRATCH_LIMIT_CURRENT };

NO_WORK(hsa_init, void)
NO_WORK(hsa_shut_down, void)
NO_WORK(hsa_amd_coherency_set_type, hsa_agent_t agent, hsa_amd_coherency_type_t type)
NO_WORK(hsa_amd_enable_logging, uint8_t *flags, void *file)
NO_WORK(hsa_amd_register_system_event_handler, hsa_amd_system_event_callback_t callback, void *data)

hsa_status_t hsa_status_string(hsa_status_t status, const char **value) {
    ANSWER(const char *, "an error of the HSA stand-in");
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
    switch (attribute) {
    case HSA_SYSTEM_INFO_VERSION_MAJOR:
    case HSA_SYSTEM_INFO_VERSION_MINOR: ANSWER(uint16_t, 1);
    case HSA_SYSTEM_INFO_TIMESTAMP: ANSWER(uint64_t, clock());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: ANSWER(uint64_t, CLOCKS_PER_SEC);
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
    case HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED:
    case HSA_AMD_SYSTEM_INFO_XNACK_ENABLED: ANSWER(bool, false);
    case HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED: ANSWER(bool, true);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

hsa_status_t hsa_system_extension_supported(uint16_t extension, uint16_t major, uint16_t minor, bool *value) {
    ANSWER(bool, extension == HSA_EXTENSION_IMAGES);
}

hsa_status_t hsa_agent_extension_supported(uint16_t extension, hsa_agent_t agent, uint16_t major,
                                           uint16_t minor, bool *value) {
    return hsa_system_extension_supported(extension, major, minor, value);
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t bytes, void *table) {
    memset(table, 0, bytes);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
    hsa_status_t status = HSA_STATUS_SUCCESS;
    uint64_t last = getenv("HSA_STAND_IN_ONE_GPU") ? FIRST_GPU : LAST_GPU;
    for (uint64_t agent = CPU; agent <= last && status == HSA_STATUS_SUCCESS; agent++)
        status = visit((hsa_agent_t){agent}, data);
    return status;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void *), void *data) {
    return visit((hsa_isa_t){1}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
    switch (attribute) {
    case HSA_ISA_INFO_NAME_LENGTH: ANSWER(uint32_t, sizeof ISA_PREFIX + strlen(gpu_name()));
    case HSA_ISA_INFO_NAME: return sprintf(value, ISA_PREFIX "%s", gpu_name()), HSA_STATUS_SUCCESS;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    switch ((int)attribute) {
    case HSA_AGENT_INFO_NAME: return snprintf(value, sizeof(Name), "%s", gpu_name()), HSA_STATUS_SUCCESS;
    case HSA_AGENT_INFO_VENDOR_NAME: ANSWER(Name, "AMD");
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: ANSWER(Name, "HSA stand-in");
    case HSA_AMD_AGENT_INFO_UUID:
        return snprintf(value, sizeof(Uuid), "GPU-%016lx", agent.handle), HSA_STATUS_SUCCESS;
    case HSA_AGENT_INFO_DEVICE: ANSWER(uint32_t, agent.handle == CPU ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
    case HSA_AGENT_INFO_PROFILE: ANSWER(uint32_t, HSA_PROFILE_BASE);
    case HSA_AGENT_INFO_ISA: ANSWER(hsa_isa_t, 1);
    case HSA_AGENT_INFO_EXTENSIONS: ANSWER(ExtensionBits, 1 << HSA_EXTENSION_IMAGES);
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR: ANSWER(uint16_t, 1);
    case HSA_AGENT_INFO_NODE:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
    case HSA_AMD_AGENT_INFO_DRIVER_UID: ANSWER(uint32_t, agent.handle - CPU);
    case HSA_AMD_AGENT_INFO_BDFID: ANSWER(uint32_t, agent.handle << 8);
    case HSA_AMD_AGENT_INFO_NEAREST_CPU: ANSWER(hsa_agent_t, CPU);
    case HSA_AMD_AGENT_INFO_CHIP_ID: ANSWER(uint32_t, 0x73BF);
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: ANSWER(ThreeShorts, 1024, 1024, 1024);
    case HSA_AGENT_INFO_GRID_MAX_DIM: ANSWER(hsa_dim3_t, UINT32_MAX, UINT32_MAX, UINT32_MAX);
    case HSA_AGENT_INFO_GRID_MAX_SIZE: ANSWER(uint32_t, UINT32_MAX);
    case HSA_AGENT_INFO_CACHE_SIZE: ANSWER(FourInts, 16 << 10, 4 << 20);
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE: ANSWER(uint32_t, 1 << 17);
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE:
    case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
    case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY: ANSWER(uint32_t, 1024);
    case HSA_AGENT_INFO_QUEUES_MAX:
    case HSA_AGENT_INFO_QUEUE_MIN_SIZE:
    case HSA_AMD_AGENT_INFO_CACHELINE_SIZE:
    case HSA_AMD_AGENT_INFO_MEMORY_WIDTH: ANSWER(uint32_t, 64);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE: ANSWER(uint32_t, strncmp(gpu_name(), "gfx9", 4) == 0 ? 64 : 32);
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU:
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: ANSWER(uint32_t, 32);
    case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU:
    case HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES:
    case HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE:
    case HSA_AMD_AGENT_INFO_NUM_SDMA_ENG: ANSWER(uint32_t, 2);
    case HSA_AMD_AGENT_INFO_NUM_XCC:
    case HSA_AMD_AGENT_INFO_ASIC_REVISION: ANSWER(uint32_t, 1);
    case HSA_AMD_AGENT_INFO_DOMAIN:
    case HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID:
    case HSA_AMD_AGENT_INFO_UCODE_VERSION:
    case HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION:
    case HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG:
    case HSA_AMD_AGENT_INFO_IOMMU_SUPPORT: ANSWER(uint32_t, 0);
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
    case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: ANSWER(bool, false);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH: ANSWER(hsa_amd_hdp_flush_t, NULL, NULL);
    case HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES:
    case HSA_AMD_AGENT_INFO_AQL_EXTENSIONS: ANSWER(EightBytes, 0);
    case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: ANSWER(uint64_t, CLOCKS_PER_SEC);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
    case AGENT_INFO_SCRATCH_LIMIT_MAX:
    case AGENT_INFO_SCRATCH_LIMIT_CURRENT: ANSWER(uint64_t, POOL_BYTES);

    /* AMD's own layer answers these as 32-bit numbers, although its header says size_t. */
    case HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS:
    case HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS:
    case HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS:
    case HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS: ANSWER(uint32_t, 16384);
    case HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS:
    case HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS: ANSWER(TwoInts, 16384, 16384);
    case HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS: ANSWER(hsa_dim3_t, 16384, 16384, 8192);
    case HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES:
    case HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES:
    case HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS: ANSWER(uint32_t, 16);
    case HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT: ANSWER(uint32_t, 256);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
    const int kinds[] = {COARSE, FINE, agent.handle == CPU ? KERNEL_ARGUMENTS : GROUP};
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (int i = 0; i < 3 && status == HSA_STATUS_SUCCESS; i++)
        status = visit((hsa_amd_memory_pool_t){agent.handle * POOL_KINDS + kinds[i]}, data);
    return status;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute,
                                          void *value) {
    static const uint32_t flags[POOL_KINDS] = {
        [COARSE] = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
        [FINE] = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
        [KERNEL_ARGUMENTS] =
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
    };
    int kind = pool.handle % POOL_KINDS;
    switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
        ANSWER(uint32_t, kind == GROUP ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: ANSWER(uint32_t, flags[kind]);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
    case HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE: ANSWER(size_t, kind == GROUP ? 64 << 10 : POOL_BYTES);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: ANSWER(bool, kind != GROUP);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT: ANSWER(size_t, 4096);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t attribute, void *value) {
    bool is_own = pool.handle / POOL_KINDS == agent.handle;
    switch (attribute) {
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
        /* If the CPU could reach a GPU's memory, HIP would skip the paths that a real card takes. */
        ANSWER(uint32_t, is_own                ? HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
                         : agent.handle == CPU ? HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
                                               : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: ANSWER(uint32_t, !is_own);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO:
        ANSWER(hsa_amd_memory_pool_link_info_t, .atomic_support_32bit = true, .atomic_support_64bit = true,
               .link_type = HSA_AMD_LINK_INFO_TYPE_PCIE, .numa_distance = 20);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}
