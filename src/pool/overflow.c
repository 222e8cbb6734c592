#include "pool/overflow.h"

#include "os/keep_errno.h"
#include "os/pages.h"
#include "os/thread.h"
#include "worker/worker.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    SIGNAL_STACK_SIZE = 256 << 10, /* every SA_ONSTACK handler of the program runs here; only touched pages cost */
    SIGNAL_MAPPING_SIZE = SKUA__GUARD_SIZE + SIGNAL_STACK_SIZE,
    PUSH_REACH = 512, /* the most by which an instruction writes below the stack pointer */
};

#if defined(__x86_64__)
#define STACK_POINTER(context) (uintptr_t)(context)->uc_mcontext.gregs[REG_RSP]
#else
#define STACK_POINTER(context) (uintptr_t)(context)->uc_mcontext.sp
#endif

/* Takes no lock and allocates nothing, since the task may have stopped anywhere. */
static void report_overflow(uintptr_t address, uintptr_t stack_pointer) {
    const skua__worker *const worker = skua__worker_here();
    const skua__fiber *const fiber = worker ? skua__fiber_of(skua__worker_task(worker)) : NULL;
    if (!fiber || !fiber->stack) return;
    const skua__stack *const stack = fiber->stack;
    /* By way of the floor, since a deep job may be on another stack of the same size. */
    const uintptr_t bottom = fiber->task.stack_floor - (skua__stack_floor(stack) - (uintptr_t)stack->bottom);
    const bool is_in_guard = address < bottom && bottom - address <= stack->guard_size;
    /* A frame that jumped the guard, or the pushes of a switch, by which time the worker names the next fiber. */
    const bool is_at_stack_pointer = address <= stack_pointer && stack_pointer - address <= PUSH_REACH;
    if (!is_in_guard && !is_at_stack_pointer) return;

    char task[160] = "a task";
    const char *const name = skua__load(&fiber->task.name, relaxed);
    if (is_in_guard)
        (void)snprintf(task, sizeof task, "task %.64s%s(function %#zx)", name ? name : "", name ? " " : "",
                       (size_t)skua__load(&fiber->fn, relaxed));
    char thread[SKUA__THREAD_NAME_SIZE] = ""; /* it begins with the pool's name */
    prctl(PR_GET_NAME, thread);
    char text[512];
    const int length = snprintf(text, sizeof text,
                                "skua: stack overflow: %s on thread %s has used up its stack of %zu KiB.\n"
                                "skua: raise stack_size in the pool's options, or use less recursion and smaller "
                                "local variables.\n",
                                task, thread, (size_t)(stack->top - stack->bottom) >> 10);
    (void)signal(SIGPIPE, SIG_IGN); /* or a closed pipe would change the cause of death */
    (void)!write(STDERR_FILENO, text, (size_t)length);
}

static void on_segv(int number, siginfo_t *info, void *context) {
    (void)signal(number, SIG_DFL);
    if (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR) {
        /* On return the instruction faults again, so a core dump or a debugger shows it. */
        report_overflow((uintptr_t)info->si_addr, STACK_POINTER((const ucontext_t *)context));
    } else {
        /* Sent by kill(), or by a kernel that found no room for another signal's frame: it may not recur. */
        (void)raise(number);
    }
}

void skua__overflow_handler_install(void) {
    SKUA__KEEP_ERRNO();
    struct sigaction previous;
    if (sigaction(SIGSEGV, NULL, &previous) != 0 || previous.sa_handler != SIG_DFL) return;
    struct sigaction action = {.sa_sigaction = on_segv, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    /* Another thread may have installed a handler since the first call. */
    if (sigaction(SIGSEGV, &action, &previous) == 0 && previous.sa_handler != SIG_DFL)
        sigaction(SIGSEGV, &previous, NULL);
}

static bool lacks_signal_stack(void) {
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE;
}

char *skua__signal_stack_create(void) {
    SKUA__KEEP_ERRNO();
    if (!lacks_signal_stack()) return NULL;
    char *const memory = skua__pages_map(SIGNAL_MAPPING_SIZE);
    if (!memory) return NULL;
    skua__pages_forbid((struct iovec){memory, SKUA__GUARD_SIZE});
    sigaltstack(&(stack_t){.ss_sp = memory + SKUA__GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    return memory;
}

void skua__signal_stack_destroy(char *memory) {
    if (!memory) return;
    SKUA__KEEP_ERRNO();
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == memory + SKUA__GUARD_SIZE)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    skua__pages_unmap(memory, SIGNAL_MAPPING_SIZE);
}

static pthread_key_t stack_key; /* these two are written once */
static bool has_stack_key;

static void destroy_at_exit(void *memory) { skua__signal_stack_destroy(memory); }
static void create_stack_key(void) { has_stack_key = pthread_key_create(&stack_key, destroy_at_exit) == 0; }

bool skua__signal_stack_ensure(void) {
    SKUA__KEEP_ERRNO();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!lacks_signal_stack()) return true;
    pthread_once(&once, create_stack_key);
    if (!has_stack_key) return false;
    skua__signal_stack_destroy(pthread_getspecific(stack_key)); /* one that the program has disabled */
    char *const memory = skua__signal_stack_create();
    if (pthread_setspecific(stack_key, memory) == 0) return memory != NULL;
    skua__signal_stack_destroy(memory);
    return false;
}
