/* Signals, and the work that waits on them: queued packets, copies and handlers. Whenever a signal
 * changes, the thread that changed it does all packets and copies that have become ready. */

#include "stand_in.h"
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <pthread.h>
#include <time.h>

typedef struct Queue {
    amd_queue_t shared;
    /* Threads that share a queue may ring its doorbell out of order, so the highest value counts. */
    int64_t rung_packets;
    struct Queue *next;
} Queue;

typedef struct Copy {
    struct Copy *next;
    Rows to, from;
    size_t width, height, depth;
    hsa_signal_t completion;
    uint32_t dependency_count;
    hsa_signal_t dependencies[];
} Copy;

typedef struct Handler {
    struct Handler *next;
    hsa_signal_t signal;
    hsa_signal_condition_t condition;
    hsa_signal_value_t value;
    hsa_amd_signal_handler call;
    void *argument;
} Handler;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Queue *queues;
static Copy *copies;
static Handler *handlers;

#define SIGNAL(signal) ((amd_signal_t *)(signal).handle)
#define VALUE(signal) (SIGNAL(signal)->value)

#define APPEND(list, item) do { \
    __typeof__(item) *end = &list; \
    while (*end) end = &(*end)->next; \
    (*end = item)->next = NULL; \
} while (0)

static bool are_done(const hsa_signal_t *signals, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (signals[i].handle && VALUE(signals[i]) != 0) return false;
    return true;
}

static void complete(hsa_signal_t signal) {
    if (!signal.handle) return;
    SIGNAL(signal)->start_ts = SIGNAL(signal)->end_ts = clock();
    VALUE(signal)--;
}

static bool holds(hsa_signal_value_t now, hsa_signal_condition_t condition, hsa_signal_value_t value) {
    switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return now == value;
    case HSA_SIGNAL_CONDITION_NE: return now != value;
    case HSA_SIGNAL_CONDITION_LT: return now < value;
    default: return now >= value;
    }
}

/* From gfx90a on, HIP also waits for a signal to have some value. */
static bool has_value(const hsa_amd_barrier_value_packet_t *packet) {
    if (packet->header.AmdFormat != HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
        GIVE_UP("AMD's packet %d is not imitated", packet->header.AmdFormat);
    return !packet->signal.handle || holds(VALUE(packet->signal) & packet->mask, packet->cond, packet->value);
}

static bool run_next_packet(amd_queue_t *queue) {
    hsa_barrier_and_packet_t *packet = queue->hsa_queue.base_address;
    packet += queue->read_dispatch_id % queue->hsa_queue.size;
    uint8_t type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE);
    switch (type) {
    case HSA_PACKET_TYPE_INVALID: return false;
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: run_kernel((hsa_kernel_dispatch_packet_t *)packet); break;
    case HSA_PACKET_TYPE_BARRIER_AND: if (are_done(packet->dep_signal, 5)) break; else return false;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        if (has_value((hsa_amd_barrier_value_packet_t *)packet)) break;
        else return false;
    default: GIVE_UP("packets of type %d are not imitated", type);
    }
    /* All types of packet have this signal in the same place. */
    complete(packet->completion_signal);
    packet->header = HSA_PACKET_TYPE_INVALID;
    queue->read_dispatch_id++;
    return true;
}

static bool run_a_copy(void) {
    Copy **link = &copies;
    while (*link && !are_done((*link)->dependencies, (*link)->dependency_count)) link = &(*link)->next;
    Copy *copy = *link;
    if (!copy) return false;
    copy_rows(copy->to, copy->from, copy->width, copy->height, copy->depth);
    complete(copy->completion);
    *link = copy->next;
    free(copy);
    return true;
}

static void run_ready_work_and_unlock(void) {
    for (bool has_run = true; has_run;) {
        has_run = run_a_copy();
        for (Queue *queue = queues; queue; queue = queue->next) {
            int64_t rung = VALUE(queue->shared.hsa_queue.doorbell_signal) + 1;
            if (rung > queue->rung_packets) queue->rung_packets = rung;
            if ((int64_t)queue->shared.read_dispatch_id < queue->rung_packets) has_run |= run_next_packet(&queue->shared);
        }
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

#define CHANGE(statement) do { \
    pthread_mutex_lock(&lock); \
    statement; \
    run_ready_work_and_unlock(); \
} while (0)

/* Signals */

hsa_status_t hsa_signal_create(hsa_signal_value_t initial, uint32_t count, const hsa_agent_t *consumers,
                               hsa_signal_t *value) {
    amd_signal_t *signal = aligned_alloc(_Alignof(amd_signal_t), sizeof *signal);
    *signal = (amd_signal_t){.kind = AMD_SIGNAL_KIND_USER, .value = initial};
    ANSWER(hsa_signal_t, (uint64_t)signal);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t initial, uint32_t count, const hsa_agent_t *consumers,
                                   uint64_t attributes, hsa_signal_t *signal) {
    return hsa_signal_create(initial, count, consumers, signal);
}

/* HIP destroys signals that a handler or a packet still names, so they are never freed. */
NO_WORK(hsa_signal_destroy, hsa_signal_t signal)

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) { CHANGE(VALUE(signal) = value); }
void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) { CHANGE(VALUE(signal) = value); }
void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) { CHANGE(VALUE(signal) = value); }
void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) { CHANGE(VALUE(signal) += value); }
void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) { CHANGE(VALUE(signal) -= value); }
hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) { return VALUE(signal); }

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t value, uint64_t timeout, hsa_wait_state_t state) {
    pthread_mutex_lock(&lock);
    /* A wait may end early, so any timeout but the endless one is cut to nothing. */
    while (timeout == UINT64_MAX && !holds(VALUE(signal), condition, value)) pthread_cond_wait(&changed, &lock);
    hsa_signal_value_t now = VALUE(signal);
    pthread_mutex_unlock(&lock);
    return now;
}

/* A handler may block or call HIP, so handlers get a thread, which calls them without the lock. */
static void *call_handlers(void *unused) {
    for (pthread_mutex_lock(&lock);;) {
        Handler **link = &handlers;
        while (*link && !holds(VALUE((*link)->signal), (*link)->condition, (*link)->value)) link = &(*link)->next;
        Handler *handler = *link;
        if (!handler) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        *link = handler->next;
        hsa_signal_value_t now = VALUE(handler->signal);
        pthread_mutex_unlock(&lock);
        bool is_kept = handler->call(now, handler->argument);
        pthread_mutex_lock(&lock);
        if (is_kept) APPEND(handlers, handler);
        else free(handler);
    }
    return NULL;
}

static void start_handler_thread(void) {
    if (pthread_create(&(pthread_t){0}, NULL, call_handlers, NULL)) GIVE_UP("cannot start a thread");
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t value, hsa_amd_signal_handler call, void *argument) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_handler_thread);
    Handler *handler = malloc(sizeof *handler);
    *handler = (Handler){NULL, signal, condition, value, call, argument};
    CHANGE(APPEND(handlers, handler));
    return HSA_STATUS_SUCCESS;
}

/* Queues */

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **value) {
    Queue *queue = aligned_alloc(_Alignof(Queue), sizeof *queue);
    hsa_barrier_and_packet_t *packets = aligned_alloc(sizeof *packets, size * sizeof *packets);
    for (uint32_t i = 0; i < size; i++) packets[i].header = HSA_PACKET_TYPE_INVALID;
    *queue = (Queue){.shared.hsa_queue = {.type = type, .base_address = packets, .size = size, .id = (uint64_t)queue}};
    hsa_signal_create(-1, 0, NULL, &queue->shared.hsa_queue.doorbell_signal);
    CHANGE(APPEND(queues, queue));
    ANSWER(hsa_queue_t *, &queue->shared.hsa_queue);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *queue) {
    Queue **link = &queues;
    CHANGE(while (*link != (Queue *)queue) link = &(*link)->next; *link = (*link)->next);
    free(queue->base_address);
    free(queue);
    return HSA_STATUS_SUCCESS;
}

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t *queue, uint64_t count) {
    return __atomic_fetch_add(&((amd_queue_t *)queue)->write_dispatch_id, count, __ATOMIC_ACQ_REL);
}

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue) {
    return ((amd_queue_t *)queue)->write_dispatch_id;
}
uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *queue) {
    return ((amd_queue_t *)queue)->read_dispatch_id;
}
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) {
    return ((amd_queue_t *)queue)->read_dispatch_id;
}

NO_WORK(hsa_amd_queue_set_priority, hsa_queue_t *queue, hsa_amd_queue_priority_t priority)
NO_WORK(hsa_amd_profiling_set_profiler_enabled, hsa_queue_t *queue, int is_on)
NO_WORK(hsa_amd_profiling_async_copy_enable, bool is_on)

/* Work takes no time here: it starts and ends when its signal is lowered. */

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *value) {
    ANSWER(hsa_amd_profiling_dispatch_time_t, SIGNAL(signal)->start_ts, SIGNAL(signal)->end_ts);
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t *value) {
    ANSWER(hsa_amd_profiling_async_copy_time_t, SIGNAL(signal)->start_ts, SIGNAL(signal)->end_ts);
}

/* Copy engines */

static hsa_status_t enqueue(Copy head, const hsa_signal_t *dependencies) {
    Copy *copy = malloc(sizeof *copy + head.dependency_count * sizeof *dependencies);
    *copy = head;
    for (uint32_t i = 0; i < head.dependency_count; i++) copy->dependencies[i] = dependencies[i];
    CHANGE(APPEND(copies, copy));
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent,
                                       size_t bytes, uint32_t count, const hsa_signal_t *dependencies,
                                       hsa_signal_t completion) {
    return enqueue((Copy){NULL, {to, 0, 0}, {(char *)from, 0, 0}, bytes, 1, 1, completion, count}, dependencies);
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void *to, hsa_agent_t to_agent, const void *from,
                                                 hsa_agent_t from_agent, size_t bytes, uint32_t count,
                                                 const hsa_signal_t *dependencies, hsa_signal_t completion,
                                                 hsa_amd_sdma_engine_id_t engine, bool is_forced) {
    return hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes, count, dependencies, completion);
}

static Rows rows_at(const hsa_pitched_ptr_t *memory, const hsa_dim3_t *origin) {
    size_t offset = origin->z * memory->slice + origin->y * memory->pitch + origin->x;
    return (Rows){(char *)memory->base + offset, memory->pitch, memory->slice};
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t *to, const hsa_dim3_t *to_origin,
                                            const hsa_pitched_ptr_t *from, const hsa_dim3_t *from_origin,
                                            const hsa_dim3_t *extent, hsa_agent_t agent,
                                            hsa_amd_copy_direction_t direction, uint32_t count,
                                            const hsa_signal_t *dependencies, hsa_signal_t completion) {
    return enqueue((Copy){NULL, rows_at(to, to_origin), rows_at(from, from_origin), extent->x, extent->y, extent->z,
                          completion, count},
                   dependencies);
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t to, hsa_agent_t from, uint32_t *value) {
    ANSWER(uint32_t, HSA_AMD_SDMA_ENGINE_0 | HSA_AMD_SDMA_ENGINE_1);
}

hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t to, hsa_agent_t from, uint32_t *engines) {
    return hsa_amd_memory_copy_engine_status(to, from, engines);
}
