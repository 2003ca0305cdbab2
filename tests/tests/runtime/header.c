/* Valid in every version of C and of C++, with any compiler, and without a store. */
#include <ringfort.h>
#include <ringfort/freestanding.h>
#include <stdio.h>

int main(void) {
    char json[64];
    ringfort_start();
    ringfort_flush(json, 0);
    if (ringfort_stats_json(json, 4) != 24 || json[3] != 0 || ringfort_store_of(json) != NULL) {
        return 1;
    }
    ringfort_stats_json(json, sizeof json);
    return puts(json) < 0 || ringfort_stat("paged", "misses") != -1;
}
