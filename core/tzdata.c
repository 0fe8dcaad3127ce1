/* ICU has a copy of tzdata too, but it is as old as the library. So ICU is asked only for the other
 * names of a zone, and for the zones that are no place's and whose rules therefore never change. */
#include "core/tzdata.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unicode/ucal.h>
#include <unicode/uenum.h>
#include <unicode/ustring.h>

#include "core/buffer.h"
#include "core/calendar.h"

enum { NAME_LENGTH_MAX = 64, FILE_BYTES_MAX = 1 << 16 };

static const char *tzdata_folder(void)
{
    const char *folder = getenv("TZDIR");
    return folder && *folder ? folder : "/usr/share/zoneinfo";
}

/* Appends the folder's entry of this name. A name may come from a column, so it is only ever
 * compared with what is there. Zones begin with a capital, unlike "..", "localtime" and "right". */
static bool enter(struct buffer *path, struct text name)
{
    DIR *folder = opendir(buffer_string(path));
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        found = entry->d_name[0] >= 'A' && entry->d_name[0] <= 'Z' &&
                text_equal_nocase(text_of(entry->d_name), name);
        if (found)
            buffer_printf(path, "/%s", entry->d_name);
    }
    closedir(folder);
    return found;
}

static bool find_file(const char *name, struct buffer *path)
{
    path->length = 0;
    buffer_append_string(path, tzdata_folder());
    for (const char *part = name, *end;; part = end + 1) {
        end = strchrnul(part, '/');
        if (!enter(path, (struct text){part, (size_t)(end - part)}))
            return false;
        if (*end == '\0')
            break;
    }
    struct stat status;
    return stat(buffer_string(path), &status) == 0 && S_ISREG(status.st_mode);
}

static bool load_file(struct arena *arena, const char *path, int32_t last_year, struct periods *out,
                      struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct buffer contents = {0};
    contents.length = fread(buffer_reserve(&contents, FILE_BYTES_MAX), 1, FILE_BYTES_MAX, file);
    fclose(file);
    bool is_intact = tzif_read(arena, buffer_text(&contents), last_year, out);
    buffer_free(&contents);
    return is_intact || error_set(error, "%s is damaged; install the package tzdata again", path);
}

/* What ICU calls a zone, whichever of its names is given. */
struct icu_id {
    UChar units[NAME_LENGTH_MAX];
    char text[NAME_LENGTH_MAX];
};

static bool icu_identify(const char *name, struct icu_id *out)
{
    if (strlen(name) >= NAME_LENGTH_MAX)
        return false;
    UErrorCode status = U_ZERO_ERROR;
    UChar given[NAME_LENGTH_MAX];
    u_strFromUTF8(given, NAME_LENGTH_MAX, NULL, name, -1, &status);
    ucal_getCanonicalTimeZoneID(given, -1, out->units, NAME_LENGTH_MAX, NULL, &status);
    u_strToUTF8(out->text, NAME_LENGTH_MAX, NULL, out->units, -1, &status);
    return U_SUCCESS(status);
}

/* ICU's lookup minds case, and SQL's does not. */
static bool icu_identify_nocase(const char *name, struct icu_id *out)
{
    if (icu_identify(name, out))
        return true;
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *zones = ucal_openTimeZones(&status);
    const char *known;
    do
        known = uenum_next(zones, NULL, &status);
    while (known && !text_equal_nocase(text_of(known), text_of(name)));
    bool found = known && icu_identify(known, out);
    uenum_close(zones);
    return found;
}

/* Some systems leave out tzdata's old names, such as Asia/Calcutta, which ICU prefers. */
static bool find_synonym(const struct icu_id *id, struct buffer *path)
{
    if (find_file(id->text, path))
        return true;
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *zones = ucal_openTimeZones(&status);
    bool found = false;
    for (const char *known; !found && (known = uenum_next(zones, NULL, &status));) {
        struct icu_id other;
        found = icu_identify(known, &other) && strcmp(other.text, id->text) == 0 &&
                find_file(known, path);
    }
    uenum_close(zones);
    return found;
}

/* An offset such as GMT+05:45, or a relic such as SystemV/EST5EDT or EST5EDT. */
static bool is_placeless(const struct icu_id *id)
{
    return strncmp(id->text, "Etc/", strlen("Etc/")) == 0 ||
           strncmp(id->text, "SystemV/", strlen("SystemV/")) == 0 || !strchr(id->text, '/');
}

static bool load_from_icu(struct arena *arena, const struct icu_id *id, int32_t last_year,
                          struct periods *out, struct error *error)
{
    const double millis_per_day = 86400e3;
    UDate millis = (double)calendar_to_days((struct civil_date){1800, 1, 1}) * millis_per_day;
    UDate end = (double)calendar_to_days((struct civil_date){last_year + 1, 1, 1}) * millis_per_day;
    UErrorCode status = U_ZERO_ERROR;
    UCalendar *calendar = ucal_open(id->units, -1, "", UCAL_GREGORIAN, &status);
    while (U_SUCCESS(status) && millis < end) {
        ucal_setMillis(calendar, millis, &status);
        int64_t offset = ucal_get(calendar, UCAL_ZONE_OFFSET, &status);
        offset += ucal_get(calendar, UCAL_DST_OFFSET, &status);
        periods_add(arena, out, (struct period){(int64_t)millis * 1000, offset * 1000});
        if (!ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &millis, &status))
            break;
    }
    ucal_close(calendar);
    return U_SUCCESS(status) ||
           error_set(error, "ICU cannot load the time zone %s: %s", id->text, u_errorName(status));
}

bool tzdata_load(struct arena *arena, const char *name, int32_t last_year, struct periods *out,
                 struct error *error)
{
    struct buffer path = {0};
    struct icu_id id;
    bool has_file = find_file(name, &path);
    bool is_known = has_file || icu_identify_nocase(name, &id);
    bool loaded = false;
    if (!is_known)
        error_set(error, "unknown time zone '%s'; write a name such as 'Asia/Shanghai' or 'UTC'",
                  name);
    else if (has_file || find_synonym(&id, &path))
        loaded = load_file(arena, buffer_string(&path), last_year, out, error);
    else if (is_placeless(&id))
        loaded = load_from_icu(arena, &id, last_year, out, error);
    else
        error_set(error, "%s has no rules for the time zone '%s'; install the package tzdata",
                  tzdata_folder(), name);
    buffer_free(&path);
    return loaded;
}
