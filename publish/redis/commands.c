#include "publish/redis/commands.h"

#include "core/format_number.h"

enum { ARGUMENTS_MAX = 1024 };

/* A command's length comes first but is known last. This leaves room for the usual single digit. */
static const char SHORT_HEADER[] = "*0\r\n";

static struct text spell(struct commands *commands, int64_t integer)
{
    commands->digits.length = 0;
    format_integer(&commands->digits, integer);
    return buffer_text(&commands->digits);
}

static void close_command(struct commands *commands)
{
    if (commands->argument_count == 0)
        return;
    struct buffer *bytes = &commands->bytes;
    struct text count = spell(commands, (int64_t)commands->argument_count);
    size_t extra = count.length - 1;
    if (extra > 0) {
        buffer_reserve(bytes, extra);
        memmove(bytes->bytes + commands->start + extra, bytes->bytes + commands->start,
                bytes->length - commands->start);
        bytes->length += extra;
    }
    bytes->bytes[commands->start] = '*';
    memcpy(bytes->bytes + commands->start + 1, count.bytes, count.length);
    commands->argument_count = 0;
    commands->verb = NULL;
}

void commands_begin(struct commands *commands, const char *verb)
{
    close_command(commands);
    commands->count++;
    commands->start = commands->bytes.length;
    buffer_append_string(&commands->bytes, SHORT_HEADER);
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
    struct buffer *bytes = &commands->bytes;
    buffer_append_byte(bytes, '$');
    format_integer(bytes, (int64_t)text.length);
    buffer_append_string(bytes, "\r\n");
    buffer_append_text(bytes, text);
    buffer_append_string(bytes, "\r\n");
    commands->argument_count++;
}

void commands_string(struct commands *commands, const char *string)
{
    commands_text(commands, text_of(string));
}

void commands_integer(struct commands *commands, int64_t integer)
{
    commands_text(commands, spell(commands, integer));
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
    *commands = (struct commands){.bytes = commands->bytes, .digits = commands->digits};
}

void commands_free(struct commands *commands)
{
    buffer_free(&commands->bytes);
    buffer_free(&commands->digits);
    commands_clear(commands);
}
