#!/bin/sh
# Plays the host of `large`. While that waits, it replaces a page of its backing memory, first with
# the same bytes and then with those of the next page.
mkfifo /tmp/in /tmp/out
for source in 0 1; do
    ringfort-run --enclave-size 16777216 /large 256 </tmp/in >/tmp/out &
    host=$!
    exec 3>/tmp/in 4</tmp/out
    read -r line <&4
    echo "$line"

    # The driver's mappings come from the top down, so the first is the newest.
    start=$(grep -m 1 /dev/ringfort "/proc/$host/maps" | cut -d - -f 1)
    page=$((0x$start / 4096 + 100))
    dd if="/proc/$host/mem" of=/tmp/page bs=4096 skip=$((page + source)) count=1 2>/dev/null
    test "$(tr -d '\0' </tmp/page | wc -c)" -gt 4000
    echo "markers $(grep -c unsealed /tmp/page)"
    dd if=/tmp/page of="/proc/$host/mem" bs=4096 seek=$page conv=notrunc 2>/dev/null

    exec 3>&-
    cat <&4
    status=0
    wait $host || status=$?
    echo "status $status"
done
