#include "ingest/files/inference/name_hints.h"

/* Lists of words end with NULL. */
static bool ends_with_any(struct text name, const char *const *suffixes)
{
    for (; *suffixes; suffixes++) {
        const struct text suffix = text_of(*suffixes);
        if (name.length >= suffix.length &&
            text_equal_nocase(text_after(name, name.length - suffix.length), suffix))
            return true;
    }
    return false;
}

static bool contains_any(struct text name, const char *const *words)
{
    for (; name.length > 0; name.length--) {
        if (ends_with_any(name, words))
            return true;
    }
    return false;
}

bool names_an_id(struct text name)
{
    static const char *const SUFFIXES[] = {"_id", " id", "_no", "code", "key", "号", NULL};
    return ends_with_any(name, SUFFIXES) || text_equal_nocase(name, text_of("id")) ||
           text_ends_with(name, text_of("Id")) || text_ends_with(name, text_of("ID"));
}

bool names_a_time(struct text name)
{
    static const char *const SUFFIXES[] = {"time", "date",  "stamp", "ts",   "dt", "_at",
                                           "day",  "datum", "时间",  "日期", NULL};
    return ends_with_any(name, SUFFIXES) || text_ends_with(name, text_of("At"));
}

bool names_a_birthday(struct text name)
{
    static const char *const WORDS[] = {"birth", "born", "dob", "生日", "出生", NULL};
    return contains_any(name, WORDS);
}

bool names_a_quantity(struct text name)
{
    static const char *const SUFFIXES[] = {"amount", "price", "quantity", "qty",      "count",
                                           "total",  "sales", "revenue",  "duration", "points",
                                           "score",  "额",    "量",       "数",       NULL};
    return ends_with_any(name, SUFFIXES);
}

bool names_a_code(struct text name)
{
    static const char *const SUFFIXES[] = {
        "zip",          "zipcode",     "zip code", "zip_code", "postcode",
        "postal code",  "postal_code", "plz",      "phone",    "phone number",
        "phone_number", "邮编",        "电话",     "手机号",   NULL};
    return ends_with_any(name, SUFFIXES);
}

bool names_a_version(struct text name)
{
    static const char *const SUFFIXES[] = {"version", "_ver",   "build", "firmware",
                                           "版本",    "版本号", NULL};
    return ends_with_any(name, SUFFIXES) &&
           !ends_with_any(name, (const char *[]){"conversion", NULL});
}
