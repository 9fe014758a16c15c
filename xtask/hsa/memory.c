/* Allocations, registered host memory and virtual memory. All of it is the host's own. */

#include "stand_in.h"
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Range {
    struct Range *next;
    char *start;
    size_t bytes;
    hsa_amd_pointer_type_t type;
    hsa_amd_memory_pool_t pool;
} Range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Range *ranges;

static hsa_status_t remember(void *start, size_t bytes, hsa_amd_pointer_type_t type, hsa_amd_memory_pool_t pool) {
    Range *range = malloc(sizeof *range);
    pthread_mutex_lock(&lock);
    *range = (Range){ranges, start, bytes, type, pool};
    ranges = range;
    pthread_mutex_unlock(&lock);
    return HSA_STATUS_SUCCESS;
}

/* Returns the size of the range that started there, or 0 if there was none. */
static size_t forget(void *start, hsa_amd_pointer_type_t type) {
    pthread_mutex_lock(&lock);
    Range **link = &ranges;
    while (*link && ((*link)->start != start || (*link)->type != type)) link = &(*link)->next;
    Range *range = *link;
    size_t bytes = range ? range->bytes : 0;
    if (range) *link = range->next;
    pthread_mutex_unlock(&lock);
    free(range);
    return bytes;
}

static hsa_status_t map_pages(void **start, size_t bytes, int protection, int flags) {
    *start = mmap(*start, bytes, protection, flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *start == MAP_FAILED ? (*start = NULL, HSA_STATUS_ERROR_OUT_OF_RESOURCES) : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags, void **start) {
    *start = NULL;
    hsa_status_t status = map_pages(start, bytes, PROT_READ | PROT_WRITE, 0);
    return status != HSA_STATUS_SUCCESS ? status : remember(*start, bytes, HSA_EXT_POINTER_TYPE_HSA, pool);
}

hsa_status_t hsa_amd_memory_pool_free(void *start) {
    return hsa_amd_vmem_address_free(start, forget(start, HSA_EXT_POINTER_TYPE_HSA));
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *start, size_t bytes, hsa_agent_t *agents, int count,
                                         hsa_amd_memory_pool_t pool, uint32_t flags, void **on_gpu) {
    return remember(*on_gpu = start, bytes, HSA_EXT_POINTER_TYPE_LOCKED, pool);
}

hsa_status_t hsa_amd_memory_unlock(void *start) {
    return forget(start, HSA_EXT_POINTER_TYPE_LOCKED) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_amd_pointer_info(const void *address, hsa_amd_pointer_info_t *info, void *(*allocate)(size_t),
                                  uint32_t *agent_count, hsa_agent_t **agents) {
    hsa_amd_pointer_info_t found = {.size = info->size < sizeof found ? info->size : sizeof found};
    pthread_mutex_lock(&lock);
    Range *range = ranges;
    while (range && (uintptr_t)address - (uintptr_t)range->start >= range->bytes) range = range->next;
    if (range) {
        found.type = range->type;
        found.agentBaseAddress = found.hostBaseAddress = range->start;
        found.sizeInBytes = range->bytes;
        found.agentOwner.handle = range->pool.handle / POOL_KINDS;
        hsa_amd_memory_pool_get_info(range->pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &found.global_flags);
    }
    pthread_mutex_unlock(&lock);
    memcpy(info, &found, found.size);
    if (agent_count && agents) *agent_count = 0, *agents = NULL;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t bytes) {
    memmove(to, from, bytes);
    return HSA_STATUS_SUCCESS;
}

NO_WORK(hsa_memory_register, void *start, size_t bytes)
NO_WORK(hsa_memory_deregister, void *start, size_t bytes)
NO_WORK(hsa_amd_agents_allow_access, uint32_t count, const hsa_agent_t *agents, const uint32_t *flags, const void *start)

/* HIP 7 builds its stream-ordered pools from virtual memory. A physical handle is a memory file. */

hsa_status_t hsa_amd_vmem_address_reserve(void **start, size_t bytes, uint64_t address, uint64_t flags) {
    *start = (void *)address;
    return map_pages(start, bytes, PROT_NONE, 0);
}

hsa_status_t hsa_amd_vmem_address_reserve_align(void **start, size_t bytes, uint64_t address, uint64_t alignment,
                                                uint64_t flags) {
    return hsa_amd_vmem_address_reserve(start, bytes, address, flags);
}

hsa_status_t hsa_amd_vmem_address_free(void *start, size_t bytes) {
    return munmap(start, bytes) ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t bytes, hsa_amd_memory_type_t type,
                                        uint64_t flags, hsa_amd_vmem_alloc_handle_t *handle) {
    handle->handle = memfd_create("HSA stand-in", MFD_CLOEXEC);
    return ftruncate(handle->handle, bytes) ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t handle) {
    return close(handle.handle) ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_map(void *start, size_t bytes, size_t offset, hsa_amd_vmem_alloc_handle_t handle,
                              uint64_t flags) {
    void *mapped = mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, handle.handle, offset);
    return mapped == start ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_amd_vmem_unmap(void *start, size_t bytes) { return map_pages(&start, bytes, PROT_NONE, MAP_FIXED); }

NO_WORK(hsa_amd_vmem_set_access, void *start, size_t bytes, const hsa_amd_memory_access_desc_t *access, size_t count)
