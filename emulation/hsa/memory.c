/* Allocations, registered host memory and virtual memory. All of it is the host's own. */

#include "stand_in.h"
#include <pthread.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    char *start;
    size_t bytes;
    hsa_amd_memory_pool_t pool;
} Range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A search tree of the pools' allocations. Registered memory needs no record, as HIP keeps its own. */
static void *allocations;

/* Ranges that overlap compare as equal, so a range of one byte finds the allocation that holds it. */
static int compare(const void *first, const void *second) {
    const Range *a = first, *b = second;
    return (a->start >= b->start + b->bytes) - (b->start >= a->start + a->bytes);
}

/* The allocation that holds `address`, or an empty range. */
static Range find(const void *address, bool is_removed) {
    Range key = {(char *)address, 1}, found = {0};
    pthread_mutex_lock(&lock);
    Range **entry = tfind(&key, &allocations, compare), *range = entry ? *entry : NULL;
    if (range) found = *range;
    if (range && is_removed) tdelete(&key, &allocations, compare), free(range);
    pthread_mutex_unlock(&lock);
    return found;
}

/* A search tree of the mappings of virtual memory. Each starts with its range, so that `compare` orders them too. */
typedef struct {
    Range range;
    hsa_access_permission_t access[LAST_GPU + 1];
} Mapping;

static void *mappings;

/* A mapping that overlaps these bytes, or null. The lock must be held. */
static Mapping *mapping_in(void *start, size_t bytes) {
    Mapping **entry = tfind(&(Range){start, bytes}, &mappings, compare);
    return entry ? *entry : NULL;
}

static hsa_status_t unlock_and_return(hsa_status_t status) { return pthread_mutex_unlock(&lock), status; }

static hsa_status_t map_pages(void **start, size_t bytes, int protection, int flags) {
    *start = mmap(*start, bytes, protection, flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *start == MAP_FAILED ? (*start = NULL, HSA_STATUS_ERROR_OUT_OF_RESOURCES) : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags, void **start) {
    *start = NULL;
    hsa_status_t status = map_pages(start, bytes, PROT_READ | PROT_WRITE, 0);
    if (status != HSA_STATUS_SUCCESS) return status;
    Range *range = malloc(sizeof *range);
    *range = (Range){*start, bytes, pool};
    pthread_mutex_lock(&lock);
    tsearch(range, &allocations, compare);
    pthread_mutex_unlock(&lock);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t unmap_pages(void *start, size_t bytes) {
    return munmap(start, bytes) ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void *start) {
    return start ? unmap_pages(start, find(start, true).bytes) : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *start, size_t bytes, hsa_agent_t *agents, int count,
                                         hsa_amd_memory_pool_t pool, uint32_t flags, void **value) {
    ANSWER(uintptr_t, (uintptr_t)start | (is_like_windows() ? REGISTERED_TAG : 0));
}

NO_WORK(hsa_amd_memory_unlock, void *start)

hsa_status_t hsa_amd_pointer_info(const void *address, hsa_amd_pointer_info_t *info, void *(*allocate)(size_t),
                                  uint32_t *agent_count, hsa_agent_t **agents) {
    hsa_amd_pointer_info_t found = {.size = info->size < sizeof found ? info->size : sizeof found};
    Range range = find(address, false);
    if (range.bytes) {
        found.type = HSA_EXT_POINTER_TYPE_HSA;
        found.agentBaseAddress = found.hostBaseAddress = range.start;
        found.sizeInBytes = range.bytes;
        found.agentOwner.handle = range.pool.handle / POOL_KINDS;
        hsa_amd_memory_pool_get_info(range.pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &found.global_flags);
    }
    memcpy(info, &found, found.size);
    if (agent_count && agents) *agent_count = 0, *agents = NULL;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t bytes) {
    move_bytes(to, from, bytes);
    return HSA_STATUS_SUCCESS;
}

NO_WORK(hsa_memory_register, void *start, size_t bytes)
NO_WORK(hsa_memory_deregister, void *start, size_t bytes)
NO_WORK(hsa_amd_agents_allow_access, uint32_t count, const hsa_agent_t *agents, const uint32_t *flags,
        const void *start)

/* HIP 7 builds its stream-ordered pools from virtual memory. A physical handle is a memory file. HIP 6.3
 * takes a handle for the address of that many bytes, so handles lie far from each other and from all memory. */

enum { FILE_SHIFT = 48 };

hsa_status_t hsa_amd_vmem_address_reserve(void **start, size_t bytes, uint64_t address, uint64_t flags) {
    *start = (void *)address;
    return map_pages(start, bytes, PROT_NONE, 0);
}

hsa_status_t hsa_amd_vmem_address_reserve_align(void **start, size_t bytes, uint64_t address, uint64_t alignment,
                                                uint64_t flags) {
    return hsa_amd_vmem_address_reserve(start, bytes, address, flags);
}

/* As in AMD's runtime, a reservation stays while anything is mapped in it. Otherwise a later allocation could get its
 * addresses, and with them the mapping's access and its late unmapping. */
hsa_status_t hsa_amd_vmem_address_free(void *start, size_t bytes) {
    pthread_mutex_lock(&lock);
    return unlock_and_return(mapping_in(start, bytes) ? HSA_STATUS_ERROR_RESOURCE_FREE : unmap_pages(start, bytes));
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t bytes, hsa_amd_memory_type_t type,
                                        uint64_t flags, hsa_amd_vmem_alloc_handle_t *handle) {
    int file = memfd_create("HSA stand-in", MFD_CLOEXEC);
    handle->handle = (uint64_t)file << FILE_SHIFT;
    return ftruncate(file, bytes) ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t handle) {
    return close(handle.handle >> FILE_SHIFT) ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_vmem_map(void *start, size_t bytes, size_t offset, hsa_amd_vmem_alloc_handle_t handle,
                              uint64_t flags) {
    pthread_mutex_lock(&lock);
    int file = handle.handle >> FILE_SHIFT;
    if (mapping_in(start, bytes) || mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) != start)
        return unlock_and_return(HSA_STATUS_ERROR_INVALID_ARGUMENT);
    Mapping *mapping = malloc(sizeof *mapping);
    *mapping = (Mapping){{start, bytes}};
    tsearch(mapping, &mappings, compare);
    return unlock_and_return(HSA_STATUS_SUCCESS);
}

hsa_status_t hsa_amd_vmem_unmap(void *start, size_t bytes) {
    pthread_mutex_lock(&lock);
    hsa_status_t status = HSA_STATUS_ERROR_INVALID_ALLOCATION;
    for (Mapping *mapping; (mapping = mapping_in(start, bytes)); free(mapping)) {
        tdelete(mapping, &mappings, compare);
        status = map_pages((void **)&mapping->range.start, mapping->range.bytes, PROT_NONE, MAP_FIXED);
    }
    return unlock_and_return(status);
}

hsa_status_t hsa_amd_vmem_set_access(void *start, size_t bytes, const hsa_amd_memory_access_desc_t *access,
                                     size_t count) {
    pthread_mutex_lock(&lock);
    for (char *at = start; at < (char *)start + bytes;) {
        Mapping *mapping = mapping_in(at, 1);
        if (!mapping) return unlock_and_return(HSA_STATUS_ERROR_INVALID_ALLOCATION);
        for (size_t i = 0; i < count; i++) mapping->access[access[i].agent_handle.handle] = access[i].permissions;
        at = mapping->range.start + mapping->range.bytes;
    }
    return unlock_and_return(HSA_STATUS_SUCCESS);
}

hsa_status_t hsa_amd_vmem_get_access(void *address, hsa_access_permission_t *value, hsa_agent_t agent) {
    pthread_mutex_lock(&lock);
    Mapping *mapping = mapping_in(address, 1);
    *value = mapping ? mapping->access[agent.handle] : HSA_ACCESS_PERMISSION_NONE;
    return unlock_and_return(mapping || is_like_windows() ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ALLOCATION);
}
