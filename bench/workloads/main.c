/* Runs one workload by the protocol of common/protocol.h. With --list, prints each workload and its default size. */
#include <stdio.h>
#include <string.h>

#include "workloads/workloads.h"

typedef struct command {
    int argc;
    char **argv;
    int status;
} command;

static void drive(void *arg) {
    command *line = arg;
    line->status = run_workload(task_workloads, line->argc, line->argv);
    if (line->status == EXIT_NO_SUCH_WORKLOAD) line->status = run_workload(server_workloads, line->argc, line->argv);
}

static void list(const workload *table) {
    for (; table->name; table++) printf("%s %ld\n", table->name, table->size);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        list(task_workloads);
        list(thread_workloads);
        list(server_workloads);
        return 0;
    }
    workload_workers = workers();
    workload_pool = new_pool(workload_workers);
    command line = {argc, argv, run_workload(thread_workloads, argc, argv)};
    if (line.status == EXIT_NO_SUCH_WORKLOAD) run_as_task(workload_pool, drive, &line);
    if (line.status == EXIT_NO_SUCH_WORKLOAD) fprintf(stderr, "no workload \"%s\": --list names them\n", argv[1]);
    skua_pool_destroy(workload_pool);
    return line.status;
}
