/* The real header, except that no thread is a worker: a model's waits keep their thread, and switch no stacks. */
#include_next <skua/internal/worker.h>

#define skua__worker_head_here() ((skua__worker_head *)0)
