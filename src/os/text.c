#include "os/text.h"

#include "os/valgrind.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPLACEMENT = 0xfffd, SMALLEST_PAGE = 4096 };

/* Returns the length of the first character, or 0 if it is not valid UTF-8. */
static size_t decode(const unsigned char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = *text;
    if (*code < 0x80) return 1;
    const size_t length = (size_t)__builtin_clz(~(*code << 24)); /* its leading ones */
    if (length < 2 || length > 4) return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    return *code >= smallest[length] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

/* C0, DEL and C1, and those that break lines or reverse the direction of writing. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void skua__text_escape(FILE *out, const char *text) {
    while (*text) {
        uint32_t code = 0;
        const size_t length = decode((const unsigned char *)text, &code);
        if (length == 0 || is_control(code)) {
            fprintf(out, "\\u%04x", length ? code : REPLACEMENT);
        } else {
            if (code == '"' || code == '\\') putc_unlocked('\\', out);
            for (size_t i = 0; i < length; i++) putc_unlocked(text[i], out);
        }
        text += length ? length : 1;
    }
}

size_t skua__text_fit(const char *text, size_t room) {
    size_t length = strnlen(text, room);
    for (int back = 0; back < 3 && length > 0 && (text[length] & 0xc0) == 0x80; back++) length--;
    return length;
}

void skua__text_reader_open(skua__text_reader *reader) {
    if (pipe2(reader->pipe, O_CLOEXEC | O_NONBLOCK) < 0) *reader = (skua__text_reader){{-1, -1}};
}

void skua__text_reader_close(const skua__text_reader *reader) {
    if (reader->pipe[0] < 0) return;
    close(reader->pipe[0]);
    close(reader->pipe[1]);
}

/* The bytes run on past the text's end, which sanitizers would report in write(), and valgrind in any system call. */
static bool send_unchecked(const skua__text_reader *reader, const char *bytes, size_t size) {
    VALGRIND_DISABLE_ERROR_REPORTING;
    const long sent = syscall(SYS_write, reader->pipe[1], bytes, size);
    VALGRIND_ENABLE_ERROR_REPORTING;
    return sent == (long)size;
}

bool skua__text_copy(const skua__text_reader *reader, const char *text, char *out, size_t size) {
    size_t done = 0;
    while (done < size - 1 && !memchr(out, '\0', done)) {
        size_t part = SMALLEST_PAGE - ((uintptr_t)text + done) % SMALLEST_PAGE; /* the next page may not be there */
        if (part > size - 1 - done) part = size - 1 - done;
        if (!send_unchecked(reader, text + done, part) || read(reader->pipe[0], out + done, part) != (ssize_t)part)
            return false;
        done += part;
    }
    out[done] = '\0';
    return true;
}
