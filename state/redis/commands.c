#include "state/redis/commands.h"

enum {
    ARGUMENTS_MAX = 1024,
    DIGITS_MAX = 20,
    SHORT_HEADER = 4, /* "*3\r\n": what is set aside for a count that is not yet known */
};

struct digits {
    char bytes[DIGITS_MAX + 1];
};

static struct text spell(struct digits *digits, int64_t integer)
{
    char *end = digits->bytes + sizeof digits->bytes, *at = end;
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + magnitude % 10);
    while ((magnitude /= 10) > 0);
    if (integer < 0)
        *--at = '-';
    return (struct text){at, (size_t)(end - at)};
}

static char *write_line(char *at, struct text text)
{
    if (text.length > 0)
        memcpy(at, text.bytes, text.length);
    at += text.length;
    *at++ = '\r';
    *at++ = '\n';
    return at;
}

static void close_command(struct commands *commands)
{
    if (commands->argument_count == 0)
        return;
    struct buffer *bytes = &commands->bytes;
    struct digits digits;
    struct text count = spell(&digits, (int64_t)commands->argument_count);
    size_t extra = count.length - 1;
    if (extra > 0) {
        buffer_reserve(bytes, extra);
        memmove(bytes->bytes + commands->start + extra, bytes->bytes + commands->start,
                bytes->length - commands->start);
        bytes->length += extra;
    }
    bytes->bytes[commands->start] = '*';
    write_line(bytes->bytes + commands->start + 1, count);
    commands->argument_count = 0;
    commands->verb = NULL;
}

void commands_begin(struct commands *commands, const char *verb)
{
    close_command(commands);
    commands->count++;
    commands->start = commands->bytes.length;
    buffer_append(&commands->bytes, "*0\r\n", SHORT_HEADER);
    commands_string(commands, verb);
}

void commands_on(struct commands *commands, const char *verb, struct text key)
{
    commands_begin(commands, verb);
    commands_text(commands, key);
}

void commands_extend(struct commands *commands, const char *verb, struct text key)
{
    if (commands->verb == verb && commands->argument_count < ARGUMENTS_MAX &&
        text_equal(
            key, (struct text){commands->bytes.bytes + commands->key_start, commands->key_length}))
        return;
    commands_begin(commands, verb);
    if (key.length > 0)
        commands_text(commands, key);
    commands->verb = verb;
    commands->key_length = key.length;
    commands->key_start = commands->bytes.length - strlen("\r\n") - key.length;
}

void commands_text(struct commands *commands, struct text text)
{
    struct digits digits;
    char *at = buffer_reserve(&commands->bytes, strlen("$\r\n\r\n") + DIGITS_MAX + text.length);
    *at++ = '$';
    at = write_line(at, spell(&digits, (int64_t)text.length));
    at = write_line(at, text);
    commands->bytes.length = (size_t)(at - commands->bytes.bytes);
    commands->argument_count++;
}

void commands_string(struct commands *commands, const char *string)
{
    commands_text(commands, text_of(string));
}

void commands_integer(struct commands *commands, int64_t integer)
{
    struct digits digits;
    commands_text(commands, spell(&digits, integer));
}

void commands_unlink(struct commands *commands, struct text key)
{
    commands_extend(commands, "UNLINK", (struct text){0});
    commands_text(commands, key);
}

struct text commands_finish(struct commands *commands)
{
    close_command(commands);
    return buffer_text(&commands->bytes);
}

void commands_clear(struct commands *commands)
{
    commands->bytes.length = 0;
    *commands = (struct commands){.bytes = commands->bytes};
}

void commands_free(struct commands *commands)
{
    buffer_free(&commands->bytes);
    commands_clear(commands);
}
