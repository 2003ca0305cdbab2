/* What an SDK would supply, made from Linux's system calls: the hooks, a few string functions,
 * thread-local storage and an entry point. It is compiled by plain clang. */
#include <elf.h>
#include <ringfort/freestanding.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { PAGE = 4096, ARCH_SET_FS = 0x1002 };

/* The last two arguments are those that an anonymous `mmap` needs. */
static long call(long number, size_t first, size_t second, size_t third, size_t fourth) {
    register size_t r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = -1;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

__attribute__((noreturn)) static void leave(int status) {
    call(SYS_exit_group, (size_t)status, 0, 0, 0);
    __builtin_trap();
}

void print(const char *text, size_t length) {
    call(SYS_write, 1, (size_t)text, length, 0);
}

void *memmove(void *to, const void *from, size_t size) {
    if ((size_t)to - (size_t)from >= size) {
        void *next = to;
        __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
    }
    while (size-- > 0) {
        ((char *)to)[size] = ((const char *)from)[size];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}

void *memset(void *to, int byte, size_t size) {
    void *next = to;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    int difference = 0;
    for (size_t i = 0; i < size && difference == 0; i++) {
        difference = ((const unsigned char *)left)[i] - ((const unsigned char *)right)[i];
    }
    return difference;
}

int bcmp(const void *left, const void *right, size_t size) __attribute__((alias("memcmp")));

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length] != 0) {
        length++;
    }
    return length;
}

void *ringfort_hook_trusted_alloc(size_t size) {
    long memory = call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    return memory < 0 ? NULL : (void *)memory;
}

void ringfort_hook_trusted_free(void *memory, size_t size) {
    call(SYS_munmap, (size_t)memory, size, 0, 0);
}

/* An enclave makes an OCALL here, and checks that the whole range is outside itself. */
void *ringfort_hook_untrusted_alloc(size_t size) {
    return ringfort_hook_trusted_alloc(size);
}

/* An enclave must not ask the host, but the CPU. */
int ringfort_hook_random(void *bytes, size_t size) {
    return call(SYS_getrandom, (size_t)bytes, size, 0, 0) != (long)size;
}

void ringfort_hook_stop(const char *line, size_t length) {
    call(SYS_write, 2, (size_t)line, length, 0);
    leave(1);
}

/* This program has no plain heap. */
void *ringfort_hook_malloc(size_t size, size_t align) {
    (void)size, (void)align;
    return NULL;
}

void *ringfort_hook_realloc(void *block, size_t size) {
    (void)block, (void)size;
    return NULL;
}

void ringfort_hook_free(void *block) {
    (void)block;
}

/* On x86-64 the variables lie just below the thread pointer, which points to itself. */
static void set_up_tls(const Elf64_Phdr *tls) {
    size_t size = (tls->p_memsz + tls->p_align - 1) & -tls->p_align;
    char *start = ringfort_hook_trusted_alloc(size + PAGE);
    if (start == NULL) {
        leave(1);
    }
    memcpy(start, (const void *)tls->p_vaddr, tls->p_filesz);
    *(char **)(start + size) = start + size;
    call(SYS_arch_prctl, ARCH_SET_FS, (size_t)(start + size), 0, 0);
}

extern const Elf64_Ehdr elf_header __asm__("__ehdr_start");
int run(void);
void ringfort_start(void);

__attribute__((force_align_arg_pointer, noreturn)) void enter(void) {
    const Elf64_Phdr *segments = (const void *)((const char *)&elf_header + elf_header.e_phoff);
    for (size_t i = 0; i < elf_header.e_phnum; i++) {
        if (segments[i].p_type == PT_TLS) {
            set_up_tls(&segments[i]);
        }
    }
    ringfort_start(); /* Nothing here runs constructors. */
    int status = run();
    ringfort_finish();
    leave(status);
}
