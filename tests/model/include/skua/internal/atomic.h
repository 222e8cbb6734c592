/* Replaces the real header in the models: each operation goes to the checker, with the place where it is written. */
#ifndef SKUA_INTERNAL_ATOMIC_H
#define SKUA_INTERNAL_ATOMIC_H

#include "checker/atomics.h"

#define MODEL_SITE(operation, text, order, failure)                                                                    \
    __extension__({                                                                                                    \
        static model_site site_ = {__FILE__, __LINE__, MODEL_##operation, text, MODEL_##order, MODEL_##failure, 0};    \
        &site_;                                                                                                        \
    })
#define MODEL_BITS(object, value) ((uint64_t)(__typeof__(*(object)))(value))
#define MODEL_APPLY(operation, object, value, order)                                                                   \
    __extension__({                                                                                                    \
        (__typeof__(*(object)))model_apply(MODEL_SITE(operation, #object, order, relaxed), object,                     \
                                           sizeof(__typeof__(*(object))), MODEL_BITS(object, value), 0);               \
    })

#define SKUA__ATOMIC(type) __typeof__(type)
#define skua__load(object, order) MODEL_APPLY(load, object, 0, order)
#define skua__store(object, value, order) ((void)MODEL_APPLY(store, object, value, order))
#define skua__exchange(object, value, order) MODEL_APPLY(exchange, object, value, order)
#define skua__fetch_add(object, value, order) MODEL_APPLY(fetch_add, object, value, order)
#define skua__fetch_sub(object, value, order) MODEL_APPLY(fetch_sub, object, value, order)
#define skua__fetch_or(object, value, order) MODEL_APPLY(fetch_or, object, value, order)
#define skua__fetch_and(object, value, order) MODEL_APPLY(fetch_and, object, value, order)
#define skua__cas(object, expected, desired, success, failure)                                                         \
    __extension__({                                                                                                    \
        __typeof__(*(expected)) *const expected_ = (expected);                                                         \
        const __typeof__(*(object)) found_ = (__typeof__(*(object)))model_apply(                                       \
            MODEL_SITE(cas, #object, success, failure), object, sizeof(__typeof__(*(object))),                         \
            MODEL_BITS(object, desired), (uint64_t)*expected_);                                                        \
        const bool swapped_ = found_ == *expected_;                                                                    \
        if (!swapped_) *expected_ = found_;                                                                            \
        swapped_;                                                                                                      \
    })

#define skua__spin_hint() model_yield()
#define skua__light_fence() model_light_fence(MODEL_SITE(light_fence, "", seq_cst, relaxed))

#endif
