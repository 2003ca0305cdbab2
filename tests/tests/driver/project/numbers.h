#ifndef NUMBERS_H
#define NUMBERS_H

#ifdef __cplusplus
extern "C" {
#endif

/* 0, 1, 2 and so on, on the heap. */
long *numbers(long count);

#ifdef __cplusplus
}
#endif

#endif
