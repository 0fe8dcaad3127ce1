#include "app/arguments/user_ids.h"

#include <errno.h>
#include <unistd.h>

#include "core/json.h"
#include "core/utf8.h"

enum { READ_BYTES = 1 << 16, LINE_BYTES_MAX = 1 << 20 };

static void take_lines(struct user_ids *users)
{
    while (users->count < PROFILES_PER_READ && users->taken < users->input.length) {
        struct text rest = text_after(buffer_text(&users->input), users->taken);
        const char *end = memchr(rest.bytes, '\n', rest.length);
        if (!end)
            return;
        struct text line = text_before(rest, (size_t)(end - rest.bytes));
        users->taken += line.length + 1;
        line = utf8_without_mark(line);
        line.length -= text_ends_with(line, text_of("\r"));
        if (line.length > 0)
            users->ids[users->count++] = line;
    }
}

static bool read_more(struct user_ids *users, struct error *error)
{
    struct buffer *input = &users->input;
    input->length -= users->taken;
    if (input->length > LINE_BYTES_MAX)
        return error_set(error, "standard input: a line is longer than %d bytes", LINE_BYTES_MAX);
    if (input->length > 0)
        memmove(input->bytes, input->bytes + users->taken, input->length);
    users->taken = 0;

    ssize_t length = read(STDIN_FILENO, buffer_reserve(input, READ_BYTES), READ_BYTES);
    if (length < 0)
        return errno == EINTR || error_set(error, "standard input: %s", strerror(errno));
    input->length += (size_t)length;
    users->at_end = length == 0;
    if (users->at_end)
        buffer_append_byte(input, '\n');
    return true;
}

bool user_ids_next(struct user_ids *users, struct error *error)
{
    const struct arguments *arguments = users->arguments;
    users->count = 0;
    if (arguments->operand_count == 1 && strcmp(arguments->operands[0], "-") == 0) {
        for (take_lines(users); users->count == 0 && !users->at_end; take_lines(users)) {
            if (!read_more(users, error))
                return false;
        }
    } else {
        while (users->count < PROFILES_PER_READ && users->taken < arguments->operand_count)
            users->ids[users->count++] = text_of(arguments->operands[users->taken++]);
    }
    for (size_t i = 0; i < users->count; i++) {
        if (!utf8_is_valid(users->ids[i]))
            return error_set(error, "a user id is not valid UTF-8");
    }
    return true;
}

void user_ids_free(struct user_ids *users)
{
    buffer_free(&users->input);
}
