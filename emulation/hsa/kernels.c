/* HIP does many copies and all fills with kernels of its own. Each is imitated here, from its
 * arguments as they come: HIP has already divided offsets and pitches, and its faults show in that.
 * HIP_VERSION is 100 * major + minor, as the arguments of two kernels depend on it. */

#include "stand_in.h"

/* OpenCL's vectors, which are aligned to their size. */
typedef struct __attribute__((aligned(16))) { uint32_t x, y, z, w; } Int4;
typedef struct __attribute__((aligned(32))) { uint64_t x, y, z, w; } Long4;

/* Declares a kernel's arguments, and copies them from the packet into `a`. */
#define ARGUMENTS(...) struct { __VA_ARGS__; } a; memcpy(&a, arguments, sizeof a)

static void copy_buffer(const void *arguments) {
#if HIP_VERSION < 601
    /* The count is of bytes if `rest` is 8. Otherwise it is of words, plus one for `rest` bytes. */
    ARGUMENTS(char *from, *to; uint64_t from_offset, to_offset, count; uint32_t rest);
    move_bytes(a.to + a.to_offset, a.from + a.from_offset, a.rest == 8 ? a.count : 4 * (a.count - 1) + a.rest);
#else
#if HIP_VERSION < 603
    ARGUMENTS(char *from, *to; uint64_t from_offset, to_offset, bytes; uint32_t rest, word; char *words_end);
    a.from += a.from_offset, a.to += a.to_offset;
#else
    ARGUMENTS(char *from, *to; uint64_t bytes; uint32_t rest, word; char *words_end);
#endif
    for (size_t at = 0; a.to + at < a.words_end; at += a.word) move_bytes(a.to + at, a.from + at, a.word);
    move_bytes(a.to + a.bytes - a.rest, a.from + a.bytes - a.rest, a.rest);
#endif
}

static void copy_buffer_aligned(const void *arguments) {
    ARGUMENTS(char *from, *to; uint64_t from_offset, to_offset, count; uint32_t word);
    move_bytes(a.to + a.to_offset * a.word, a.from + a.from_offset * a.word, a.count * a.word);
}

static void copy_rectangle_of(const void *arguments, bool has_words) {
    /* A side's vector has its pitch, its slice pitch and its offset, all in words. */
    ARGUMENTS(char *from, *to; Long4 from_side, to_side, extent);
    size_t word = has_words ? a.extent.w : 1;
    Rows from = {a.from + a.from_side.z * word, a.from_side.x * word, a.from_side.y * word};
    Rows to = {a.to + a.to_side.z * word, a.to_side.x * word, a.to_side.y * word};
    copy_rows(to, from, a.extent.x * word, a.extent.y, a.extent.z);
}

static void copy_rectangle(const void *arguments) { copy_rectangle_of(arguments, false); }
static void copy_rectangle_aligned(const void *arguments) { copy_rectangle_of(arguments, true); }

/* The buffer opposite an image. The format has an element's channels, the bytes of each, and its
 * words, of up to 4 bytes. The offset counts those words, and the pitches count elements. */
static Rows buffer_rows(char *start, Long4 offset, Int4 format, Long4 pitches) {
    size_t word = format.x * format.y < 4 ? format.x * format.y : 4, element = format.z * word;
    return (Rows){start + offset.x * word, pitches.x * element, pitches.y * element};
}

static void copy_buffer_to_image(const void *arguments) {
    ARGUMENTS(char *from; Image *to; Long4 offset; Int4 origin, extent, format; Long4 pitches);
    copy_rows(image_at(a.to, a.origin.x, a.origin.y, a.origin.z), buffer_rows(a.from, a.offset, a.format, a.pitches),
              a.extent.x * a.to->element_bytes, a.extent.y, a.extent.z);
}

static void copy_image_to_buffer(const void *arguments) {
    /* The buffer comes three times, once for each size of word. */
    ARGUMENTS(Image *from; char *to[3]; Int4 origin; Long4 offset; Int4 extent, format; Long4 pitches);
    copy_rows(buffer_rows(a.to[0], a.offset, a.format, a.pitches), image_at(a.from, a.origin.x, a.origin.y, a.origin.z),
              a.extent.x * a.from->element_bytes, a.extent.y, a.extent.z);
}

static void copy_image(const void *arguments) {
    ARGUMENTS(Image *from, *to; Int4 from_origin, to_origin, extent);
    if (a.from->element_bytes != a.to->element_bytes) GIVE_UP("copies between unlike images are not imitated");
    copy_rows(image_at(a.to, a.to_origin.x, a.to_origin.y, a.to_origin.z),
              image_at(a.from, a.from_origin.x, a.from_origin.y, a.from_origin.z), a.extent.x * a.to->element_bytes,
              a.extent.y, a.extent.z);
}

static void repeat(char *to, const char *end, const char *pattern, size_t bytes) {
    for (; to < end; to += bytes) memcpy(to, pattern, bytes);
}

/* Some fills take one pointer for each size of word, from 1 byte up. The last that is set counts. */
static size_t widest_word(char *const *pointers, int count, char **to) {
    while (!pointers[--count]) continue;
    *to = pointers[count];
    return (size_t)1 << count;
}

static void fill(const void *arguments) {
#if HIP_VERSION < 601
    ARGUMENTS(char *pointers[4], *pattern; uint32_t words; uint64_t offset, count);
    char *to;
    size_t word = widest_word(a.pointers, 4, &to);
    repeat(to + a.offset * word, to + (a.offset + a.count * a.words) * word, a.pattern, a.words * word);
#elif HIP_VERSION < 603
    ARGUMENTS(char *pointers[5], *pattern; uint32_t words; uint64_t offset; char *end);
    char *to;
    size_t word = widest_word(a.pointers, 5, &to);
    repeat(to + a.offset * word, a.end, a.pattern, a.words * word);
#else
    ARGUMENTS(char *to, *pattern; uint32_t words, word; char *end);
    repeat(a.to, a.end, a.pattern, a.words * a.word);
#endif
}

static void fill_2d(const void *arguments) {
    ARGUMENTS(char *pointers[4], *pattern; uint32_t words; uint64_t offset, width, height, pitch);
    char *to;
    size_t word = widest_word(a.pointers, 4, &to);
    for (size_t y = 0; y < a.height; y++)
        for (size_t x = 0; x < a.width; x++)
            memcpy(to + (a.offset + y * a.pitch + x) * word, a.pattern, a.words * word);
}

static void write_value(const void *arguments) {
    ARGUMENTS(void *narrow, *wide; uint64_t value);
    move_bytes(a.narrow ? a.narrow : a.wide, &a.value, a.narrow ? 4 : 8);
}

void run_kernel(const hsa_kernel_dispatch_packet_t *packet) {
    static const struct {
        const char *name;
        void (*run)(const void *arguments);
    } kernels[] = {
        {"__amd_rocclr_copyBuffer.kd", copy_buffer},
        {"__amd_rocclr_copyBufferAligned.kd", copy_buffer_aligned},
        {"__amd_rocclr_copyBufferRect.kd", copy_rectangle},
        {"__amd_rocclr_copyBufferRectAligned.kd", copy_rectangle_aligned},
        {"__amd_rocclr_copyBufferToImage.kd", copy_buffer_to_image},
        {"__amd_rocclr_copyImageToBuffer.kd", copy_image_to_buffer},
        {"__amd_rocclr_copyImage.kd", copy_image},
        {"__amd_rocclr_fillBufferAligned.kd", fill},
        {"__amd_rocclr_fillBufferAligned2D.kd", fill_2d},
        {"__amd_rocclr_streamOpsWrite.kd", write_value},
    };
    const char *name = kernel_name(packet);
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(name, kernels[i].name) == 0) return kernels[i].run(packet->kernarg_address);
    if (strstr(name, "__amd_rocclr_")) GIVE_UP("HIP's kernel %s is not imitated; only its copies and fills are", name);
    run_program_kernel(packet);
}
