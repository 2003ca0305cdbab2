# Where Ringfort is installed.
PREFIX = $(shell dirname "$$(realpath "$$(command -v ringfort)")")/..

CC = riscv64-linux-gnu-gcc
CFLAGS = -O2 -Wall -Wextra -static -I"$(PREFIX)/include"

all: pipeline entry whole plain

pipeline: main.o enclaves.o
	$(CC) $(CFLAGS) $^ "$(PREFIX)/lib/ringfort/riscv/libringfort_host.a" -o $@

plain: main.o processes.o filters.o
	$(CC) $(CFLAGS) $^ -o $@

# The enclave that does the stages from $1 to $2, and what it needs to know of the next enclave, $1.
STAGE = $(CC) $(CFLAGS) -DFIRST=$1 -DLAST=$2 stage.c filters.o -o $@
NEXT = -DNEXT_MEASUREMENT=$$(ringfort attest measure $1 | sed 's/../0x&,/g')

entry: stage.c filters.o resize
	$(call STAGE,ENTRY,ENTRY) $(call NEXT,resize)
resize: stage.c filters.o rotate
	$(call STAGE,RESIZE,RESIZE) $(call NEXT,rotate)
rotate: stage.c filters.o erode
	$(call STAGE,ROTATE,ROTATE) $(call NEXT,erode)
erode: stage.c filters.o
	$(call STAGE,ERODE,ERODE)
whole: stage.c filters.o
	$(call STAGE,ENTRY,ERODE)

main.o enclaves.o processes.o filters.o: filters.h pipeline.h ../hosting.h

# Prints the measurement that vouches for all four. This needs no virtual machine.
check: entry
	ringfort attest measure entry

clean:
	rm -f *.o pipeline plain entry resize rotate erode whole

.PHONY: all check clean
