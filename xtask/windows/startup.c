/* What Microsoft's start-up library would supply to a Rust program. That library cannot be
 * redistributed, so the programs that run under Wine link this instead. */

typedef void Callback(void *, unsigned long, void *);

int main(int count, char **arguments);
void exit(int status);

/* The linker sorts sections by name, so these pairs enclose the program's own entries. */
#define IN(name) __attribute__((section(name), used))
IN(".CRT$XCA") static void (*const initialisers_start)(void) = 0;
IN(".CRT$XCZ") static void (*const initialisers_end)(void) = 0;
IN(".CRT$XLA") static Callback *const callbacks_start = 0;
IN(".CRT$XLZ") static Callback *const callbacks_end = 0;
IN(".tls") static char tls_start = 0;
IN(".tls$ZZZ") static char tls_end = 0;

unsigned long _tls_index;
int _fltused;

const struct {
    const void *start, *end, *index, *callbacks;
    unsigned zero_fill, characteristics;
} _tls_used = {&tls_start, &tls_end, &_tls_index, &callbacks_start + 1};

/* A panic names the vtable of C++'s type_info, but never calls through it. */
const void *const type_info_vtable __asm__("??_7type_info@@6B@") = 0;

/* Rust takes its arguments from the system, not from these parameters. */
void mainCRTStartup(void) {
    for (void (*const *volatile entry)(void) = &initialisers_start; entry < &initialisers_end; entry++)
        if (*entry) (*entry)();
    exit(main(0, 0));
}

/* Touches each page of a new stack frame of rax bytes, from the top down, as Windows demands. */
__asm__(".globl __chkstk\n__chkstk:\n"
        "mov %rsp, %r10\n mov %rsp, %r11\n sub %rax, %r11\n"
        "1: sub $4096, %r10\n testb $0, (%r10)\n cmp %r11, %r10\n ja 1b\n ret");

/* Rust seeds its hash maps through ProcessPrng, whose DLL Wine 8 lacks. This older call does the same. */
unsigned char SystemFunction036(void *bytes, unsigned long len);
static int random_bytes(void *bytes, unsigned long long len) { return SystemFunction036(bytes, len); }
int (*const __imp_ProcessPrng)(void *, unsigned long long) = random_bytes;
