// A whole enclave, for host/linux/hostile. On each run it says what word it finds in its one page
// of data, and puts its marker there. If its program's entry is not zero, that page comes with a call.

#define EXTENSION 0x08524645
#define YIELD 1
#define MAP 4
#define RECEIVE 15
#define FIRST_SLOT (160 << 30)
#define READ_WRITE 3
#define DATA 0x2000
#define MARKER 0x5ec2e7ed

    li a7, EXTENSION
    li s1, MARKER
    bnez a0, 2f

    li s0, DATA
    mv a0, s0
    li a1, 1
    li a2, READ_WRITE
    li a6, MAP
    j 3f

2:  li s0, FIRST_SLOT
    li a0, 0
    li a6, RECEIVE
3:  ecall

    li a6, YIELD
1:  lwu a0, (s0)
    sw s1, (s0)
    ecall
    j 1b
