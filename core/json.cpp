// simdjson behind the C interface of core/json.h.
#include <simdjson.h>

extern "C" {
#include "core/json.h"
#include "core/memory.h"
}

namespace ondemand = simdjson::ondemand;

struct json_parser {
    ondemand::parser simd;
    simdjson::dom::parser checker;
    char *input = nullptr; // a copy of the text, with the padding that simdjson reads into
    size_t input_capacity = 0;
    json_node *nodes = nullptr;
    size_t node_count = 0;
    size_t node_capacity = 0;
    const char *failure = "";
};

namespace
{

bool succeeded(json_parser &parser, simdjson::error_code code)
{
    if (code == simdjson::SUCCESS)
        return true;
    parser.failure = simdjson::error_message(code);
    return false;
}

bool fail(json_parser &parser, const char *failure)
{
    parser.failure = failure;
    return false;
}

inline void add_node(json_parser &parser, json_kind kind, std::string_view content)
{
    if (parser.node_count == parser.node_capacity)
        parser.nodes = static_cast<json_node *>(memory_grow(
            parser.nodes, &parser.node_capacity, parser.node_count + 1, sizeof(json_node)));
    parser.nodes[parser.node_count++] = {{content.data(), content.size()}, kind, 0, 1};
}

// Steps over digits, and says whether there were any.
inline bool skip_digits(const char *&at)
{
    const char *start = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at != start;
}

// simdjson checks a number only by converting it, which fails on valid ones that are very long.
// The bracket that closes the input stops every scan.
inline bool is_number(std::string_view token)
{
    const char *at = token.data();
    at += *at == '-';
    if (*at == '0')
        at++;
    else if (!skip_digits(at))
        return false;
    if (*at == '.' && !skip_digits(++at))
        return false;
    if (*at == 'e' || *at == 'E') {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        if (!skip_digits(at))
            return false;
    }
    return at == token.data() + token.size();
}

inline bool add_bare_word(json_parser &parser, std::string_view token)
{
    while (token.back() == ' ' || token.back() == '\n' || token.back() == '\r' ||
           token.back() == '\t')
        token.remove_suffix(1);
    if (is_number(token))
        add_node(parser, JSON_NUMBER, token);
    else if (token == "null")
        add_node(parser, JSON_NULL, token);
    else if (token == "true" || token == "false")
        add_node(parser, JSON_BOOLEAN, token);
    else
        return fail(parser, "A value is not a number, a quoted string, true, false or null.");
    return true;
}

bool add_container(json_parser &parser, ondemand::value &value, json_kind kind, unsigned depth);

inline bool add_value(json_parser &parser, ondemand::value &value, unsigned depth)
{
    std::string_view token = value.raw_json_token();
    if (token.empty())
        return fail(parser, "A value is missing.");
    switch (token.front()) {
    case '[':
        return add_container(parser, value, JSON_ARRAY, depth);
    case '{':
        return add_container(parser, value, JSON_OBJECT, depth);
    case '"':
        if (!succeeded(parser, value.get_string().get(token)))
            return false;
        add_node(parser, JSON_STRING, token);
        return true;
    default:
        return add_bare_word(parser, token);
    }
}

bool add_elements(json_parser &parser, ondemand::array &array, unsigned depth, uint32_t &count)
{
    for (auto result : array) {
        ondemand::value element;
        if (!succeeded(parser, std::move(result).get(element)) ||
            !add_value(parser, element, depth))
            return false;
        count++;
    }
    return true;
}

bool add_members(json_parser &parser, ondemand::object &object, unsigned depth, uint32_t &count)
{
    for (auto result : object) {
        ondemand::field member;
        std::string_view key;
        if (!succeeded(parser, std::move(result).get(member)) ||
            !succeeded(parser, member.unescaped_key().get(key)))
            return false;
        add_node(parser, JSON_STRING, key);
        if (!add_value(parser, member.value(), depth))
            return false;
        count++;
    }
    return true;
}

bool add_container(json_parser &parser, ondemand::value &value, json_kind kind, unsigned depth)
{
    static_assert(JSON_DEPTH_MAX == 256, "the message below states the limit");
    if (depth == JSON_DEPTH_MAX)
        return fail(parser, "Values are nested more than 256 deep.");
    size_t index = parser.node_count;
    uint32_t count = 0;
    add_node(parser, kind, {});
    if (kind == JSON_ARRAY) {
        ondemand::array array;
        if (!succeeded(parser, value.get_array().get(array)) ||
            !add_elements(parser, array, depth + 1, count))
            return false;
    } else {
        ondemand::object object;
        if (!succeeded(parser, value.get_object().get(object)) ||
            !add_members(parser, object, depth + 1, count))
            return false;
    }
    parser.nodes[index].count = count;
    parser.nodes[index].span = static_cast<uint32_t>(parser.node_count - index);
    return true;
}

// The text goes between brackets, because simdjson gives a lone scalar another interface.
size_t copy_input(json_parser &parser, text source)
{
    size_t length = source.length + 2;
    size_t padded = length + simdjson::SIMDJSON_PADDING;
    if (padded > parser.input_capacity)
        parser.input =
            static_cast<char *>(memory_grow(parser.input, &parser.input_capacity, padded, 1));
    parser.input[0] = '[';
    memcpy(parser.input + 1, source.bytes, source.length);
    parser.input[length - 1] = ']';
    memset(parser.input + length, 0, simdjson::SIMDJSON_PADDING);
    return length;
}

bool parse(json_parser &parser, text source)
{
    if (source.length == 0)
        return fail(parser, "The text is empty.");
    if (source.length > TEXT_LENGTH_MAX)
        return fail(parser, "The text is too long.");
    size_t length = copy_input(parser, source);
    size_t padded = length + simdjson::SIMDJSON_PADDING;

    ondemand::document document;
    ondemand::array brackets;
    uint32_t count = 0;
    parser.node_count = 0;
    if (!succeeded(parser, parser.simd.iterate(parser.input, length, padded).get(document)) ||
        !succeeded(parser, document.get_array().get(brackets)) ||
        !add_elements(parser, brackets, 0, count))
        return false;
    if (count == 0)
        return fail(parser, "A value is missing.");
    if (count > 1 || document.current_location().error() != simdjson::OUT_OF_BOUNDS)
        return fail(parser, "There is more text after the value.");
    return true;
}

} // namespace

json_parser *json_parser_create(void)
{
    return new (memory_alloc(sizeof(json_parser))) json_parser;
}

void json_parser_destroy(json_parser *parser)
{
    if (!parser)
        return;
    memory_free(parser->input);
    memory_free(parser->nodes);
    parser->~json_parser();
    memory_free(parser);
}

const json_node *json_parse(json_parser *parser, text source)
{
    return parse(*parser, source) ? parser->nodes : nullptr;
}

// The checker is quicker, but refuses long numbers, and allows deeper nesting in a long text.
bool json_is_valid(json_parser *parser, text source)
{
    if (source.length > 0 && source.length <= 2 * JSON_DEPTH_MAX) {
        size_t length = copy_input(*parser, source);
        simdjson::dom::array brackets;
        if (parser->checker.parse(parser->input, length, false).get(brackets) ==
                simdjson::SUCCESS &&
            brackets.size() == 1)
            return true;
    }
    return parse(*parser, source);
}

const char *json_failure(const json_parser *parser)
{
    return parser->failure;
}

bool utf8_is_valid(text source)
{
    return source.length == 0 || simdjson::validate_utf8(source.bytes, source.length);
}
