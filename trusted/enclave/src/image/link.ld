/* Signing checks that every page is in the runtime's range. Each is hashed whenever an enclave is
   created, and is that enclave's own, so the image is packed tightly. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = 0x2000100000;
    image_start = .;
    .text : { *(.text .text.*) } :code
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } :code

    /* The stack comes first, so that it overflows into code, which cannot be written. The deepest
       calls take 14K: a path is read from a page whose fault splits a node of the maps. */
    . = ALIGN(4096);
    .data : {
        . += 17K;
        stack_top = .;
        *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*)
    } :data
    ASSERT(. - image_start <= 512K, "the image would reach the tables")

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .comment) }
}
