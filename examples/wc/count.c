#include "count.h"

#include <errno.h>
#include <skua/skua.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK = 240,          /* whole vectors, and few enough for 8-bit counters */
    BUFFER = 256 * BLOCK, /* on the task's stack */
    PART = 16 * BUFFER,   /* the smallest piece of a file that is worth a job */
};

typedef struct counts {
    uint64_t lines, words, bytes;
} counts;

typedef struct file {
    int fd;
    size_t parts;
    totals sum;
    atomic_int error;
} file;

static uint8_t is_space(uint8_t byte) { return (uint8_t)((byte == ' ') | ((uint8_t)(byte - '\t') <= '\r' - '\t')); }

/* A word is counted where it starts, so text[-1] must be the byte before. The text is padded with spaces to whole
 * blocks, which lets the compiler vectorise the inner loop. */
static void count_text(uint8_t *text, size_t size, counts *sum) {
    memset(text + size, ' ', (BLOCK - size % BLOCK) % BLOCK);
    for (const uint8_t *block = text; block < text + size; block += BLOCK) {
        uint8_t lines = 0;
        uint8_t words = 0;
        for (int i = 0; i < BLOCK; i++) {
            lines = (uint8_t)(lines + (block[i] == '\n'));
            words = (uint8_t)(words + (is_space(block[i - 1]) & (is_space(block[i]) ^ 1)));
        }
        sum->lines += lines;
        sum->words += words;
    }
    sum->bytes += size;
}

/* Counts from `begin` until `end` or the end of the file. */
static int count_range(int fd, off_t begin, off_t end, counts *sum) {
    uint8_t buffer[1 + BUFFER];
    uint8_t *text = buffer + 1;
    buffer[0] = ' ';
    if (begin > 0 && pread(fd, buffer, 1, begin - 1) < 0) return -errno;
    for (off_t offset = begin; offset < end;) {
        const size_t wanted = end - offset < BUFFER ? (size_t)(end - offset) : BUFFER;
        /* Some files of /proc and /sys cannot seek. They are never split. */
        const ssize_t size = begin == 0 ? read(fd, text, wanted) : pread(fd, text, wanted, offset);
        if (size <= 0) return size < 0 ? -errno : 0;
        count_text(text, (size_t)size, sum);
        buffer[0] = text[size - 1];
        offset += size;
    }
    return 0;
}

static void count_parts(size_t first, size_t last, void *arg) {
    file *whole = arg;
    /* The size is only a hint (/proc says 0), so the last part reads on to the real end. */
    const off_t end = last == whole->parts ? INT64_MAX : (off_t)last * PART;
    counts sum = {0};
    const int error = count_range(whole->fd, (off_t)first * PART, end, &sum);
    if (error) whole->error = error;
    whole->sum.lines += sum.lines;
    whole->sum.words += sum.words;
    whole->sum.bytes += sum.bytes;
}

int count_file(int fd, totals *sum) {
    struct stat status;
    if (fstat(fd, &status) != 0) return -errno;
    file whole = {.fd = fd, .parts = (size_t)(status.st_size / PART) + 1};
    const int error = skua_parallel_for(NULL, 0, whole.parts, 1, count_parts, &whole);
    if (error || whole.error) return error ? error : whole.error;
    sum->lines += whole.sum.lines;
    sum->words += whole.sum.words;
    sum->bytes += whole.sum.bytes;
    sum->files++;
    return 0;
}
