#!/usr/bin/env bash
# Seconds of tools/soak: the server passes, and the same server with planted leaks fails on every count.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
server=$(realpath "$1")/examples/http_server
[[ -x $server && -z ${SKUA_SANITIZE:-} ]] || exit 77 # a sanitizer keeps what is freed
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cc -shared -fPIC -o "$scratch/leaks.so" -x c - <<'END'
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
static void *stay(void *unused) { for (;;) pause(); }
/* The server calls this for each request that it refuses. */
int shutdown(int fd, int how) {
    pthread_create(&(pthread_t){0}, NULL, stay, memset(malloc(1 << 20), 1, 1 << 20));
    dup(STDERR_FILENO);
    return syscall(SYS_shutdown, fd, how);
}
END
printf '#!/usr/bin/env bash\nLD_PRELOAD=%q exec %q "$@"\n' "$scratch/leaks.so" "$server" >"$scratch/leaky"
chmod +x "$scratch/leaky"

"$root/tools/soak" --seconds 1 --patience 0 --server "$scratch/leaky" >"$scratch/log" 2>&1 &
leaky=$!
"$root/tools/soak" --seconds 2 --server "$server"
if wait $leaky || ! grep -q 'not back where they began: memory, threads, descriptors' "$scratch/log"; then
    echo "The planted leaks went unseen:" >&2 && cat "$scratch/log" >&2 && exit 1
fi
