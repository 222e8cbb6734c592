#include "os/memory.h"

#include "os/compiler.h"
#include "support/check.h"

#include <errno.h>
#include <string.h>

enum { MIB = 1 << 20 };

Test(memory, lines_are_aligned_and_zeroed_at_every_size) {
    const size_t sizes[] = {0, 1, 64, 65, 5000, MIB - 1, MIB, 3 * MIB + 1};
    for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
        const size_t size = sizes[i / 2];
        char *memory = skua__alloc_lines(size);
        CHECK(memory);
        EQ((uintptr_t)memory % SKUA__CACHE_LINE, 0);
        CHECK(size == 0 || (memory[0] == 0 && memcmp(memory, memory + 1, size - 1) == 0));
        memset(memory, 1, size);
        skua__free_lines(memory, size);
        if (size >= MIB) CHECK(!is_mapped(memory));
    }
}

Test(memory, failure_gives_null_and_keeps_errno) {
    errno = EDOM;
    CHECK(!skua__alloc(PTRDIFF_MAX));
    CHECK(!skua__alloc_lines(PTRDIFF_MAX));
    CHECK(!skua__alloc_lines(SIZE_MAX));
    skua__free(NULL, 8);
    skua__free_lines(NULL, MIB);
    EQ(errno, EDOM);
}
