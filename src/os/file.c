#include "os/file.h"

#include "os/keep_errno.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool skua__file_read(const char *path, char *text, size_t size) {
    SKUA__KEEP_ERRNO();
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    const ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length <= 0) return false;
    text[length] = '\0';
    return true;
}

static char *read_to_end(int fd) {
    enum { FIRST_SIZE = 4096 };
    char *text = NULL;
    for (size_t length = 0, size = 0;;) {
        if (length == size) {
            char *const grown = realloc(text, size += size + FIRST_SIZE);
            if (!grown) break;
            text = grown;
        }
        const ssize_t count = read(fd, text + length, size - length);
        if (count < 0) break;
        if (count == 0) {
            text[length] = '\0';
            return text;
        }
        length += (size_t)count;
    }
    free(text);
    return NULL;
}

char *skua__file_read_all(const char *path) {
    SKUA__KEEP_ERRNO();
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return NULL;
    char *const text = read_to_end(fd);
    close(fd);
    return text;
}
