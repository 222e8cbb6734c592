#include "os/file.h"

#include "os/keep_errno.h"

#include <fcntl.h>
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
