/* sieve: the numbers from 2 to N pass down a chain of tasks joined by unbuffered channels. Each task takes its first
 * number as a prime, starts the next task, and passes on what that prime does not divide. */
#include <stdatomic.h>

#include "common/channels.h"
#include "programs/programs.h"

static skua_waitgroup filters;
static atomic_long sum_of_primes;

static void start_filter(skua_chan *input);

static void filter(void *input) {
    long prime = 0;
    if (skua_chan_recv(input, &prime, SKUA_FOREVER) == 0) {
        sum_of_primes += prime;
        skua_chan *const output = new_chan(0);
        start_filter(output);
        for (long number; skua_chan_recv(input, &number, SKUA_FOREVER) == 0;)
            if (number % prime != 0) send_long(output, number);
        MUST(skua_chan_close(output));
    }
    skua_chan_destroy(input);
    skua_waitgroup_done(&filters);
}

static void start_filter(skua_chan *input) {
    skua_waitgroup_add(&filters, 1);
    MUST(skua_spawn(NULL, filter, input));
}

static bool is_prime(long number) {
    for (long divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return true;
}

void run_sieve(long n) {
    sum_of_primes = 0;
    const stopwatch start = stopwatch_start();
    skua_chan *const numbers = new_chan(0);
    start_filter(numbers);
    for (long number = 2; number <= n; number++) send_long(numbers, number);
    MUST(skua_chan_close(numbers));
    MUST(skua_waitgroup_wait(&filters, SKUA_FOREVER));
    report_ms("sieve", start);

    long expected = 0;
    for (long number = 2; number <= n; number++) expected += is_prime(number) ? number : 0;
    check(sum_of_primes == expected, "sieve");
}
