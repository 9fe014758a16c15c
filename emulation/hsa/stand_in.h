/* A stand-in for libhsa-runtime64, the layer between AMD's HIP library and the kernel driver. It
 * reports one or two GPUs, keeps all their memory on the host, and does their work on the CPU. */

#define _GNU_SOURCE
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An agent's handle is one of these numbers. */
enum { CPU = 1, FIRST_GPU, LAST_GPU };

/* A pool's handle is POOL_KINDS times its agent's, plus its kind. */
enum { COARSE, FINE, KERNEL_ARGUMENTS, GROUP, POOL_KINDS };

/* HIP also limits a pitch to the largest allocation, so this must be well above 2 GiB. */
#define POOL_BYTES ((size_t)16 << 30)

/* Answers an attribute at its exact width, since HIP's variable may be no larger. */
#define ANSWER(Type, ...) return memcpy(value, &(Type){__VA_ARGS__}, sizeof(Type)), HSA_STATUS_SUCCESS

/* Ends the program, because a copy that is skipped in silence would look like a fault of HIP. */
#define GIVE_UP(...) (fprintf(stderr, "HSA stand-in: " __VA_ARGS__), fputc('\n', stderr), abort())

/* Defines a function that has nothing to do on a CPU. */
#define NO_WORK(name, ...) hsa_status_t name(__VA_ARGS__) { return HSA_STATUS_SUCCESS; }

/* If HSA_STAND_IN_LIKE_WINDOWS is set, a GPU sees registered memory at its address plus this bit, which the CPU cannot
 * use. And all memory then answers the question about access to virtual memory. */
#define REGISTERED_TAG ((uintptr_t)1 << 58)
static inline bool is_like_windows(void) { return getenv("HSA_STAND_IN_LIKE_WINDOWS"); }

/* Copies as a GPU does, which knows both kinds of address. */
static inline void move_bytes(void *to, const void *from, size_t bytes) {
    memmove((void *)((uintptr_t)to & ~REGISTERED_TAG), (void *)((uintptr_t)from & ~REGISTERED_TAG), bytes);
}

/* Rows of bytes, with the distances between rows and between slices. */
typedef struct {
    char *start;
    size_t pitch, slice_pitch;
} Rows;

static inline void copy_rows(Rows to, Rows from, size_t width, size_t height, size_t depth) {
    for (size_t z = 0; z < depth; z++)
        for (size_t y = 0; y < height; y++)
            move_bytes(to.start + z * to.slice_pitch + y * to.pitch,
                       from.start + z * from.slice_pitch + y * from.pitch, width);
}

/* What an image's handle points to. */
typedef struct {
    Rows rows;
    size_t element_bytes;
} Image;

static inline Rows image_at(const Image *image, size_t x, size_t y, size_t z) {
    Rows rows = image->rows;
    rows.start += z * rows.slice_pitch + y * rows.pitch + x * image->element_bytes;
    return rows;
}

const char *kernel_name(const hsa_kernel_dispatch_packet_t *packet);
void run_program_kernel(const hsa_kernel_dispatch_packet_t *packet);
void run_kernel(const hsa_kernel_dispatch_packet_t *packet);
