/* A position-independent program with no C library, as Debian's cross compiler cannot link
 * a static one with glibc. It exits with 7 if it is told truly where it was put. */

#include <elf.h>

extern const Elf64_Ehdr header __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char entry[] __asm__("_start") __attribute__((visibility("hidden")));

/* `check` is given the stack pointer, and its result is the status. */
__asm__(".globl _start\n_start: mv a0, sp\ncall check\nli a7, 93\necall");

int check(const uint64_t *stack) {
    const uint64_t *word = stack + stack[0] + 2;
    int status = 0;
    while (*word++ != 0) {
    }
    for (; word[0] != AT_NULL; word += 2) {
        status += word[0] == AT_ENTRY && word[1] == (uint64_t)entry ? 1 : 0;
        status += word[0] == AT_PHDR && word[1] == (uint64_t)&header + header.e_phoff ? 2 : 0;
    }
    return header.e_type == ET_DYN ? status + 4 : status;
}
