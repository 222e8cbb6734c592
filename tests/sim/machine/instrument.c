/* Skua and the programs are compiled with -fsanitize=thread but linked without its runtime, so the compiler reports
 * each plain access here. */
#include "machine/machine.h"

#define DEFINE(signature)                                                                                              \
    signature;                                                                                                         \
    signature
#define ACCESSES(size)                                                                                                 \
    DEFINE(void __tsan_read##size(void *address)) { policy_plain_access(address, size, false, CALLER); }               \
    DEFINE(void __tsan_write##size(void *address)) { policy_plain_access(address, size, true, CALLER); }

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
DEFINE(void __tsan_read_range(void *address, size_t size)) { policy_plain_access(address, size, false, CALLER); }
DEFINE(void __tsan_write_range(void *address, size_t size)) { policy_plain_access(address, size, true, CALLER); }
DEFINE(void __tsan_init(void)) {}
