#include "numbers.h"

#include <stdlib.h>

long *numbers(long count) {
    long *list = malloc(count * sizeof *list);
    for (long i = 0; list != NULL && i < count; i++) {
        list[i] = i;
    }
    return list;
}
