/* Writes members, each with the same four attributes as JSON and as key:value pairs. */
#include "examples/generator.h"

static void write_attributes(struct sheet *sheet)
{
    static const char *const educations[] = {"bachelor", "college", "school", "master", "doctor"};
    static const char *const marriages[] = {"married", "single", "divorced"};
    static const char *const brands[] = {"huawei", "iphone",  "xiaomi", "oppo",
                                         "vivo",   "samsung", "meizu"};
    const char *education = RANDOM_ITEM(educations);
    const char *marriage = RANDOM_ITEM(marriages);
    const char *brand = RANDOM_ITEM(brands);
    const char *system = brand == brands[1] ? "ios" : "android";

    sheet_format(sheet,
                 "{\"systemtype\":\"%s\",\"education\":\"%s\",\"marriage_status\":\"%s\","
                 "\"phonebrand\":\"%s\"}",
                 system, education, marriage, brand);
    sheet_format(sheet, "systemtype:%s,education:%s,marriage_status:%s,phonebrand:%s", system,
                 education, marriage, brand);
}

int main(int argc, char **argv)
{
    static const char *const cities[] = {"北京", "上海", "深圳", "广州", "杭州", "成都"};
    struct request request = request_parse(argc, argv);
    time_t start = midnight_of(2018, 1, 1);
    time_t end = midnight_of(2019, 1, 1);

    struct sheet sheet = sheet_create(&request, "members.tsv", '\t');
    for (size_t id = 1; id <= request.rows; id++) {
        sheet_number(&sheet, id);
        sheet_format(&sheet, "member%zu", id);
        sheet_text(&sheet, random_chance(0.5) ? "female" : "male");
        sheet_number(&sheet, 16 + random_zipf(65, 30));
        sheet_text(&sheet, RANDOM_ITEM(cities));
        sheet_timestamp(&sheet, start + random_below((uint64_t)(end - start)));
        sheet_number(&sheet, 1 + random_zipf(10, 3));
        write_attributes(&sheet);
        sheet_end_row(&sheet);
    }
    sheet_close(&sheet);
    return 0;
}
