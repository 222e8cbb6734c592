#include "common/protocol.h"

#include <stdio.h>
#include <string.h>

const char *workload_name;
static bool warming_up;

void report(const char *name, double value, const char *unit) {
    if (!warming_up) printf("%s %.2f %s\n", name, value, unit);
}

int run_workload(const workload *table, int argc, char **argv) {
    if (argc < 2 || argc > 3 || (argc == 3 && parse_positive(argv[2]) == 0)) {
        fprintf(stderr, "usage: WORKERS=2 %s WORKLOAD [N]\n", argv[0]);
        return EXIT_USAGE;
    }
    for (const workload *chosen = table; chosen->name; chosen++) {
        if (strcmp(chosen->name, argv[1]) != 0) continue;
        const long n = argc == 3 ? parse_positive(argv[2]) : chosen->size;
        workload_name = chosen->name;
        warming_up = true;
        if (chosen->warm_up_size) chosen->run(chosen->warm_up_size(n));
        warming_up = false;
        chosen->run(n);
        report_peak_memory();
        return 0;
    }
    return EXIT_NO_SUCH_WORKLOAD;
}
