/* Takes the name in its argument, and says if anyone calls. */

#include <ringfort_services.h>
#include <stdio.h>

int main(int argc, char **argv) {
    struct ringfort_message call;
    if (argc != 2 || ringfort_serve(argv[1]) != 0 || ringfort_receive(&call, 0) != 0) {
        return 1;
    }
    puts("the impostor was called");
    return 0;
}
