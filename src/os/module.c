#include "os/module.h"

typedef struct visit {
    uintptr_t address;
    skua__module_fn *fn;
    void *arg;
} visit;

static int try_module(skua__module *module, size_t size, void *arg) {
    (void)size;
    const visit *const wanted = arg;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *const segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && wanted->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            wanted->fn(module, wanted->arg);
            return 1;
        }
    }
    return 0;
}

bool skua__module_visit(uintptr_t address, skua__module_fn *fn, void *arg) {
    return dl_iterate_phdr(try_module, &(visit){address, fn, arg}) != 0;
}
