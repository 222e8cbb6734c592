/* sort: quicksort of N random 64-bit keys. The two sides of a partition run in parallel above 2,048 keys; 16 keys
 * or fewer are sorted by insertion. */
#include "programs/programs.h"

enum { INSERTION_MAX = 16, SERIAL_MAX = 2048 };

typedef struct slice {
    uint64_t *keys;
    long count;
} slice;

static void insertion_sort(uint64_t *keys, long count) {
    for (long i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        long j = i;
        for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
        keys[j] = key;
    }
}

static void swap(uint64_t *a, uint64_t *b) {
    const uint64_t old_a = *a;
    *a = *b;
    *b = old_a;
}

/* Returns where the pivot ends up. */
static long partition(uint64_t *keys, long count) {
    const long last = count - 1;
    swap(&keys[last / 2], &keys[last]);
    const uint64_t pivot = keys[last];
    long below = 0;
    for (long i = 0; i < last; i++) {
        const uint64_t key = keys[i];
        swap(&keys[i], &keys[below]);
        below += key < pivot;
    }
    swap(&keys[last], &keys[below]);
    return below;
}

static void quicksort(void *arg) {
    const slice all = *(const slice *)arg;
    if (all.count <= INSERTION_MAX) {
        insertion_sort(all.keys, all.count);
        return;
    }
    const long middle = partition(all.keys, all.count);
    slice left = {all.keys, middle};
    slice right = {all.keys + middle + 1, all.count - middle - 1};
    if (all.count > SERIAL_MAX) {
        skua_invoke(quicksort, &left, quicksort, &right);
    } else {
        quicksort(&left);
        quicksort(&right);
    }
}

void run_sort(long n) {
    uint64_t *keys = new_array(n, sizeof *keys);
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) {
        keys[i] = splitmix64((uint64_t)i);
        sum += keys[i];
    }
    const stopwatch start = stopwatch_start();
    quicksort(&(slice){keys, n});
    report_ms("sort", start);
    for (long i = 0; i < n; i++) sum -= keys[i];
    check(sum == 0, "sort changed the keys");
    for (long i = 1; i < n; i++) check(keys[i - 1] <= keys[i], "sort");
    free(keys);
}
