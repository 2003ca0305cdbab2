/* Forced into each file of a program, so that the program uses a store but its own code does not.
 */
#include <ringfort.h>

static long ringfort_table[512] RINGFORT_STORE(paged);

__attribute__((constructor)) static void ringfort_use_a_store(void) {
    volatile long *block = RINGFORT_IN(paged, __builtin_malloc(sizeof(long)));
    if (block != NULL) {
        *block = 7;
        ringfort_table[*block] = *block;
    }
    __builtin_free((void *)block);
}
