/* A program with READ_ONLY bytes of constants and WRITABLE bytes of data, and no C library. None of
 * its pages is zeros, which the monitor would not hash. */
#ifndef READ_ONLY
#define READ_ONLY 16384
#define WRITABLE 0
#endif

#define TEXT(number) #number
#define FILL(section, bytes) ".section " section "\n.fill " TEXT(bytes) ", 1, 1\n"

__asm__(FILL(".rodata", READ_ONLY) FILL(".data", WRITABLE));
__asm__(".text\n.globl _start\n_start: li a0, 0\nli a7, 93\necall");
