/* switch.S - saves the registers that a callee must keep on one stack, and loads them from another.
 * Both stacks hold the same frame, so one set of unwind rules is right before and after.
 * stack_copy.c reads that frame. It claims no support for shadow stacks, so the linker leaves them off. */

#define FUNCTION(name) .globl name; .hidden name; .type name, %function; .p2align 4; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .text

#if defined(__x86_64__)

#define SAVE(reg) pushq reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset reg, 0
#define LOAD(reg) popq reg; .cfi_adjust_cfa_offset -8; .cfi_restore reg

/* It is entered and left by jumps, with the address to go on at in %rax; see cpu_context.h. */
FUNCTION(rq_jump_to_stack)
    .cfi_def_cfa_offset 0; .cfi_register %rip, %rax
    pushq %rax; .cfi_adjust_cfa_offset 8; .cfi_offset %rip, -8
    SAVE(%rbp); SAVE(%rbx); SAVE(%r12); SAVE(%r13); SAVE(%r14); SAVE(%r15)
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    LOAD(%r15); LOAD(%r14); LOAD(%r13); LOAD(%r12); LOAD(%rbx); LOAD(%rbp)
    popq %rax; .cfi_adjust_cfa_offset -8; .cfi_register %rip, %rax
    jmp *%rax
END(rq_jump_to_stack)

FUNCTION(rq_prepare_stack)
    andq $-16, %rdi
    leaq -72(%rdi), %rax
    movq %rdx, 16(%rax) /* r13: the argument */
    movq %rsi, 24(%rax) /* r12: the entry */
    movq $0, 40(%rax)   /* rbp: ends the chain of frames */
    leaq .Lbegin(%rip), %rcx
    movq %rcx, 48(%rax)
    movq $0, 56(%rax)
    ret
END(rq_prepare_stack)

FUNCTION(rq_fiber_entry)
    .cfi_undefined %rip /* backtraces end here */
    nop                 /* unwinders look up the byte before a return address */
.Lbegin:
    movq %r13, %rdi
    call *%r12
    ud2
END(rq_fiber_entry)

#elif defined(__aarch64__)

#define SAVE(a, b, at) stp a, b, [sp, at]; .cfi_rel_offset a, at; .cfi_rel_offset b, at + 8
#define LOAD(a, b, at) ldp a, b, [sp, at]; .cfi_restore a; .cfi_restore b

FUNCTION(rq_switch_stack)
    sub sp, sp, 160; .cfi_adjust_cfa_offset 160
    SAVE(x29, x30, 0); SAVE(x19, x20, 16); SAVE(x21, x22, 32); SAVE(x23, x24, 48)
    SAVE(x25, x26, 64); SAVE(x27, x28, 80)
    SAVE(d8, d9, 96); SAVE(d10, d11, 112); SAVE(d12, d13, 128); SAVE(d14, d15, 144)
    mov x10, sp
    str x10, [x0]
    mov sp, x1
    LOAD(x29, x30, 0); LOAD(x19, x20, 16); LOAD(x21, x22, 32); LOAD(x23, x24, 48)
    LOAD(x25, x26, 64); LOAD(x27, x28, 80)
    LOAD(d8, d9, 96); LOAD(d10, d11, 112); LOAD(d12, d13, 128); LOAD(d14, d15, 144)
    add sp, sp, 160; .cfi_adjust_cfa_offset -160
    ret
END(rq_switch_stack)

FUNCTION(rq_prepare_stack)
    and x0, x0, -16
    sub x0, x0, 160
    adr x9, .Lbegin
    stp xzr, x9, [x0]    /* x29 ends the chain of frames */
    stp x1, x2, [x0, 16] /* x19: the entry; x20: its argument */
    ret
END(rq_prepare_stack)

FUNCTION(rq_fiber_entry)
    .cfi_undefined x30 /* backtraces end here */
    nop                /* unwinders look up the byte before a return address */
.Lbegin:
    mov x0, x20
    blr x19
    brk 0
END(rq_fiber_entry)

#else
#error "ringq's fibers need x86-64 or aarch64"
#endif

    .section .note.GNU-stack, "", %progbits
