/* Atomic operations. The object's own memory always holds its latest value; Relacy holds the older ones. */
#include "checker/checker.h"

#include <string.h>

static uint64_t result_of(model_operation operation, uint64_t found, uint64_t operand) {
    switch (operation) {
    case MODEL_fetch_add: return found + operand;
    case MODEL_fetch_sub: return found - operand;
    case MODEL_fetch_or: return found | operand;
    case MODEL_fetch_and: return found & operand;
    default: return operand;
    }
}

uint64_t model_apply(model_site *site, const void *object, size_t size, uint64_t operand, uint64_t expected) {
    if (!site->reached) site_reach(site);
    relacy_step();

    const uint64_t mask = UINT64_MAX >> (64 - 8 * size);
    uint64_t found = 0;
    memcpy(&found, object, size); /* little-endian */
    relacy_atomic **atomic = memory_atomic(object);
    if (!*atomic) *atomic = relacy_atomic_create(found);

    /* The access is checked after what the operation acquires, but must be part of what it releases: so it is checked
     * last, at the time that the operation itself was given. */
    const uint64_t latest = found;
    if (site->operation == MODEL_load) found = relacy_load(*atomic, site->order);
    if (site->operation == MODEL_cas) found = relacy_compare(*atomic, expected & mask, site->failure);
    if (site->operation == MODEL_load || (site->operation == MODEL_cas && found != (expected & mask))) {
        history_add(site, found == latest ? "" : "STALE", object, found, found);
        memory_access(object, size, ATOMIC_READ, __builtin_return_address(0));
        return found;
    }
    const uint64_t result = result_of(site->operation, found, operand) & mask;
    (site->operation == MODEL_store ? relacy_store : relacy_update)(*atomic, result, site->order);
    memcpy((void *)object, &result, size);
    history_add(site, "", object, found, result);
    memory_access(object, size, ATOMIC_WRITE, __builtin_return_address(0));
    return found;
}

void model_yield(void) { relacy_yield(); }
