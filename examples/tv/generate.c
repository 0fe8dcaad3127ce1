/* Writes a broadcaster's subscribers and viewings. The full size is 3360218 rows. */
#include "examples/generator.h"

enum { FIRST_SUBSCRIBER = 1000001, STATIONS = 160, DAYS = 92 };
static const double SUBSCRIBERS_PER_VIEWING = 15660.0 / 3360218;

static const struct owner {
    const char *code, *name;
} OWNERS[] = {{"00", "HC级"}, {"15", "HE级"}, {"02", "EA级"}, {"09", "EE级"}};

static const struct owner *owner_of(uint32_t subscriber)
{
    return &OWNERS[scramble(subscriber) % LENGTH(OWNERS)];
}

static void write_subscriber(struct sheet *sheet, uint32_t subscriber)
{
    static const char *const statuses[] = {"正常", "欠费暂停", "主动暂停", "主动销户", "创建"};
    static const char *const services[] = {"互动电视", "数字电视", "宽带"};

    sheet_number(sheet, subscriber);
    sheet_text(sheet, owner_of(subscriber)->name);
    sheet_text(sheet, RANDOM_ITEM(statuses));
    sheet_timestamp(sheet,
                    midnight_of(2014, 1, 1) + random_below(UINT64_C(1500) * SECONDS_PER_DAY));
    sheet_text(sheet, RANDOM_ITEM(services));
    sheet_text(sheet, owner_of(subscriber)->code);
    sheet_end_row(sheet);
}

static void write_clock(struct sheet *sheet, time_t when)
{
    int minute = (int)(when % SECONDS_PER_DAY / 60);
    sheet_format(sheet, "%02d:%02d", minute / 60, minute % 60);
}

static void write_viewing(struct sheet *sheet, uint32_t subscriber, time_t start)
{
    static const char *const networks[] = {"中央", "广东", "卫视", "都市", "少儿"};
    static const char *const categories[] = {"电视剧", "电影", "综艺", "新闻", "动画", "体育"};
    unsigned seconds = 20 + random_zipf(5 * 3600, 60);
    unsigned station = random_zipf(STATIONS, 5);
    unsigned program = 1 + random_zipf(20000, 10);
    bool on_demand = random_chance(0.2);

    sheet_number(sheet, subscriber);
    sheet_number(sheet, seconds * UINT64_C(1000));
    sheet_format(sheet, "%s%u台-高清", networks[station % LENGTH(networks)], 1 + station);
    sheet_timestamp(sheet, start);
    sheet_timestamp(sheet, start + seconds);
    sheet_text(sheet, on_demand ? "点播" : "直播");
    sheet_text(sheet, owner_of(subscriber)->code);
    sheet_text(sheet, owner_of(subscriber)->name);
    sheet_text(sheet, on_demand ? RANDOM_ITEM(categories) : "");
    sheet_number(sheet, on_demand);
    if (on_demand)
        sheet_format(sheet, "剧集%u", program);
    else
        sheet_empty(sheet);
    sheet_format(sheet, "节目%u", program);
    sheet_number(sheet, (uint64_t)(start / SECONDS_PER_DAY + 3) % 7 + 1); /* Monday is 1 */
    write_clock(sheet, start);
    write_clock(sheet, start + seconds);
    sheet_number(sheet, seconds);
    sheet_date(sheet, start);
    sheet_end_row(sheet);
}

int main(int argc, char **argv)
{
    struct request request = request_parse(argc, argv);
    uint32_t subscribers = (uint32_t)((double)request.rows * SUBSCRIBERS_PER_VIEWING + 0.5);
    if (subscribers < 100)
        subscribers = 100;

    struct sheet sheet = sheet_create(&request, "subscribers.csv", ',');
    for (uint32_t i = 0; i < subscribers; i++)
        write_subscriber(&sheet, FIRST_SUBSCRIBER + i);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "viewing.csv", ',');
    time_t first = midnight_of(2018, 5, 1);
    for (size_t i = 0; i < request.rows; i++) {
        time_t start = first + (time_t)(i * DAYS * SECONDS_PER_DAY / request.rows);
        write_viewing(&sheet, FIRST_SUBSCRIBER + random_zipf(subscribers, 500), start);
    }
    sheet_close(&sheet);
    return 0;
}
