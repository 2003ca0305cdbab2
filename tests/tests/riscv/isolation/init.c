// The hostile machine's only program. For each name that it is sent, it reads that file of
// /proc/hostile, and prints the contents after "outcome: ".

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    if (mount("proc", "/proc", "proc", 0, NULL) != 0 ||
        syscall(SYS_finit_module, open("/hostile.ko", O_RDONLY), "", 0) != 0 ||
        chdir("/proc/hostile") != 0)
        err(1, "cannot load the module");
    puts("outcome: booted");

    for (char name[64]; fgets(name, sizeof name, stdin);) {
        char outcome[128];
        name[strcspn(name, "\n")] = '\0';
        FILE *file = fopen(name, "r");
        if (!file || !fgets(outcome, sizeof outcome, file) || fclose(file) != 0)
            err(1, "%s", name);
        printf("outcome: %s", outcome);
    }
    return 1;
}
