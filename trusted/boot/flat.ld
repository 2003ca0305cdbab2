/* A flat image that starts with its entry. The program defines BASE and LIMIT. */
OUTPUT_FORMAT(binary)
ENTRY(_start)

SECTIONS {
    . = BASE;
    .text : { KEEP(*(.entry)) *(.text .text.*) }
    .rodata : { *(.srodata .srodata.* .rodata .rodata.*) }
    /*
     * Zeros are part of the image, so they are measured and nothing has to clear them. Data has
     * pages of its own, since a store to a page of code is slow under an emulator.
     */
    .data : ALIGN(4096) { *(.sdata .sdata.* .data .data.* .sbss .sbss.* .bss .bss.*) QUAD(0) }
    ASSERT(. <= LIMIT, "the image does not fit in its place")
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
