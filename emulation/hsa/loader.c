/* Code objects. A kernel that is not HIP's own goes to the runner, which is the library in HSA_STAND_IN. */

#include "stand_in.h"
#include <dlfcn.h>

typedef struct {
    size_t bytes;
    char contents[];
} CodeObject;

typedef struct {
    const CodeObject *code;
} Executable;

/* A symbol's handle is also its kernel object. */
typedef struct {
    const CodeObject *code;
    char name[];
} Symbol;

const char *kernel_name(const hsa_kernel_dispatch_packet_t *packet) {
    return ((const Symbol *)packet->kernel_object)->name;
}

void run_program_kernel(const hsa_kernel_dispatch_packet_t *packet) {
    /* It returns null, or else says what went wrong. The sizes are blocks, a block's threads, and its shared bytes. */
    static const char *(*run)(const char *name, const void *code, size_t code_bytes, const void *arguments,
                              const uint32_t sizes[3]);
    if (!run && !(run = dlsym(dlopen(getenv("HSA_STAND_IN"), RTLD_NOW), "run_dispatch")))
        GIVE_UP("there is no runner for kernels");

    const Symbol *symbol = (const Symbol *)packet->kernel_object;
    if (packet->grid_size_y != 1 || packet->grid_size_z != 1)
        GIVE_UP("%s has a grid of several dimensions", symbol->name);
    uint32_t sizes[] = {packet->grid_size_x / packet->workgroup_size_x, packet->workgroup_size_x,
                        packet->group_segment_size};
    /* The symbol is the kernel's descriptor, whose name ends with ".kd". */
    char *name = strndup(symbol->name, strlen(symbol->name) - strlen(".kd"));
    const char *fault = run(name, symbol->code->contents, symbol->code->bytes, packet->kernarg_address, sizes);
    if (fault) GIVE_UP("the kernel %s failed: %s", name, fault);
    free(name);
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *contents, size_t bytes,
                                                       hsa_code_object_reader_t *value) {
    CodeObject *code = malloc(sizeof *code + bytes);
    code->bytes = bytes;
    memcpy(code->contents, contents, bytes);
    ANSWER(hsa_code_object_reader_t, (uint64_t)code);
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile, hsa_default_float_rounding_mode_t rounding,
                                       const char *options, hsa_executable_t *value) {
    ANSWER(hsa_executable_t, (uint64_t)calloc(1, sizeof(Executable)));
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t agent,
                                                   hsa_code_object_reader_t reader, const char *options,
                                                   hsa_loaded_code_object_t *loaded) {
    ((Executable *)executable.handle)->code = (const CodeObject *)reader.handle;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *agent, hsa_executable_symbol_t *value) {
    Symbol *symbol = malloc(sizeof *symbol + strlen(name) + 1);
    symbol->code = ((const Executable *)executable.handle)->code;
    strcpy(symbol->name, name);
    ANSWER(hsa_executable_symbol_t, (uint64_t)symbol);
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute,
                                            void *value) {
    switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: ANSWER(uint64_t, symbol.handle);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK: ANSWER(bool, false);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

/* Symbols may outlive these, so nothing is freed. */
NO_WORK(hsa_code_object_reader_destroy, hsa_code_object_reader_t reader)
NO_WORK(hsa_executable_destroy, hsa_executable_t executable)
NO_WORK(hsa_executable_freeze, hsa_executable_t executable, const char *options)
NO_WORK(hsa_executable_iterate_symbols, hsa_executable_t executable,
        hsa_status_t (*visit)(hsa_executable_t, hsa_executable_symbol_t, void *), void *data)
