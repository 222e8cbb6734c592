/* The program and the shared libraries that it has loaded. */
#ifndef SKUA_OS_MODULE_H
#define SKUA_OS_MODULE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct dl_phdr_info skua__module;
typedef void skua__module_fn(const skua__module *module, void *arg);

/* Calls `fn` with the module that holds `address`, which cannot be unloaded meanwhile. False if there is none. */
bool skua__module_visit(uintptr_t address, skua__module_fn *fn, void *arg);

#endif
