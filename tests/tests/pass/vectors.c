#include "common.h"

#include <immintrin.h>

APART static void see_vector(__m256i vector) {
    see_bytes(&vector, sizeof vector);
}

/* With AVX2 the vectoriser turns these into masked stores. */
APART static void clamp(int *restrict to, const int *restrict from, size_t count, size_t step) {
#pragma clang loop vectorize(enable)
    for (size_t i = 0; i < count; i++) {
        if (from[i * step] % 3 == 0) {
            to[i] = from[i * step];
        }
    }
}

int main(void) {
    int *block = pages(8);
    int *edge = block + PAGE / sizeof(int);
    for (int back = 0; back <= 8; back++) {
        int *at = edge - back;
        __m256i mask = _mm256_slli_epi32(_mm256_loadu_si256((__m256i *)(at + 64)), 31);
        __m256i indices =
            _mm256_and_si256(_mm256_lddqu_si256((__m256i *)at), _mm256_set1_epi32(0xfff));
        see_vector(_mm256_maskload_epi32(at, mask));
        _mm256_maskstore_epi32(at, mask, indices);
        see_vector(_mm256_mask_i32gather_epi32(mask, at, indices, mask, 4));
        see_vector(_mm256_i32gather_epi64((long long *)at, _mm256_castsi256_si128(indices), 2));
        __m128i wide = _mm_set_epi64x(back * 300, -back);
        see_vector(_mm256_zextsi128_si256(_mm_i64gather_epi32(at, wide, 4)));
        _mm_maskmoveu_si128(wide, _mm256_castsi256_si128(mask), (char *)at);
        _mm_stream_si32(at, back);
        _mm_sfence();
        see_bytes(edge - 16, 32 * sizeof(int));
    }
    show("intrinsics");

    clamp(block + 3, block + 2050, hide(2000), hide(3));
    see_bytes(block, 8 * PAGE);
    show("vectorised");
    free(block);
    return 0;
}
