/* Two stores side by side. Which account a payment touches is secret, so the balances are in
 * `oram`. The journal is large, but is only ever walked in order, so `paged` is enough for it. */
#include <ringfort.h>
#include <stdio.h>
#include <stdlib.h>

enum { ACCOUNTS = 1000, PAYMENTS = 5000 };

struct payment {
    unsigned from, to;
    long amount;
    char note[1008];
};

static long balances[ACCOUNTS] RINGFORT_STORE(accounts);

/* It works on either store, and on plain memory. */
static long total(const long *amounts, size_t count) {
    long sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += amounts[i];
    }
    return sum;
}

int main(void) {
    struct payment *journal = RINGFORT_IN(paged, calloc(PAYMENTS, sizeof *journal));
    if (journal == NULL) {
        return 1;
    }
    for (unsigned i = 0; i < PAYMENTS; i++) {
        journal[i].from = i * i % ACCOUNTS;
        journal[i].to = i * 7 % ACCOUNTS;
        journal[i].amount = i % 100 + 1;
        snprintf(journal[i].note, sizeof journal[i].note, "payment %u", i);
    }
    for (unsigned i = 0; i < PAYMENTS; i++) {
        balances[journal[i].from] -= journal[i].amount;
        balances[journal[i].to] += journal[i].amount;
    }
    printf("after %s, account 7 has %ld and all have %ld\n", journal[PAYMENTS - 1].note,
           balances[7], total(balances, ACCOUNTS));
    free(journal);
    return 0;
}
