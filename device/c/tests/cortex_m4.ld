/* The 4 MB of RAM at address 0 of the MPS2 board. */
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .data : ALIGN(0x10000) { *(.data*) }
    .bss : { *(.bss*) }
    stack_top = 0x400000;
}
