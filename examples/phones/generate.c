/* Writes a phone shop's listings, users, actions and comments. The full size is 477008 rows. */
#include "examples/generator.h"

enum { FIRST_PHONE = 1000001, FIRST_USER = 100001, MODELS_PER_BRAND = 14, ACTION_DAYS = 186 };

struct shop {
    uint32_t phones, users, comments;
};

static const struct brand {
    const char *name, *series, *system;
    unsigned price;
} BRANDS[] = {
    {"华为（HUAWEI）", "Mate", "Android", 1500},
    {"Apple", "iPhone", "iOS", 4000},
    {"小米（MI）", "Note", "Android", 700},
    {"OPPO", "Reno", "Android", 1000},
    {"苹果", "iPhone", "iOS", 4500},
    {"vivo", "NEX", "Android", 1000},
    {"三星（SAMSUNG）", "Galaxy", "Android", 2000},
    {"魅族（MEIZU）", "魅蓝", "Android", 500},
    {"一加", "Ace", "Android", 2000},
    {"诺基亚（NOKIA）", "N", "Android", 500},
    {"努比亚（nubia）", "红魔", "Android", 1500},
    {"", "老人机", "其他", 100},
};

static const char *const COLORS[] = {"黑色", "白色", "金色", "蓝色", "红色"};

static void write_phone(struct sheet *sheet, uint32_t id)
{
    const struct brand *brand = &RANDOM_ITEM(BRANDS);
    unsigned model = 1 + random_zipf(MODELS_PER_BRAND, 4);
    unsigned gigabytes = 64U << random_below(3);
    unsigned store = 1 + random_zipf(60, 3);
    unsigned comments = random_zipf(200000, 20);

    sheet_number(sheet, id);
    sheet_format(sheet, "%s\t%u\t%uGB", brand->series, model, gigabytes);
    sheet_format(sheet, "%s %s %u 全网通 双卡双待", brand->name, brand->series, model);
    sheet_format(sheet, "第%u手机专营店", store);
    sheet_number(sheet, store);
    sheet_format(sheet, "https://shop.example/%u", id);
    sheet_format(sheet, "%u.00", brand->price + brand->price * (model - 1) / 5);
    sheet_text(sheet, "手机");
    sheet_number(sheet, comments);
    sheet_number(sheet, comments - comments / 20);
    sheet_text(sheet, brand->name);
    sheet_format(sheet, "%s %u", brand->series, model);
    sheet_text(sheet, RANDOM_ITEM(COLORS));
    sheet_format(sheet, "%u年", 2018 - random_zipf(4, 1));
    sheet_text(sheet, random_chance(0.05) ? "" : brand->system);
    sheet_end_row(sheet);
}

static void write_user(struct sheet *sheet, uint32_t id)
{
    static const char *const places[] = {
        "广东 深圳", "北京 朝阳", "江苏 南京", "广东 广州", "上海 浦东", "浙江 杭州", "四川 成都",
        "山东 青岛", "湖北 武汉", "河南 郑州", "江苏 苏州", "福建 厦门", "陕西 西安", "云南 昆明",
    };
    static const char *const sexes[] = {"男", "女", "保密", ""};

    sheet_number(sheet, id);
    sheet_format(sheet, "用户%u", id);
    sheet_text(sheet, RANDOM_ITEM(places));
    sheet_text(sheet, RANDOM_ITEM(sexes));
    if (random_chance(0.08))
        sheet_empty(sheet);
    else
        sheet_date(sheet, midnight_of(2004, 12, 31 - (int)random_zipf(50 * 365, 6000)));
    sheet_end_row(sheet);
}

/* Actions are in time order, and end on 12 November. */
static void write_action(struct sheet *sheet, const struct shop *shop, double progress)
{
    static const double behaviors[] = {0.72, 0.10, 0.11, 0.07};
    time_t when = midnight_of(2018, 11, 12 - (int)((1 - progress) * (1 - progress) * ACTION_DAYS));
    struct tm date;
    gmtime_r(&when, &date);

    sheet_number(sheet, FIRST_USER + random_zipf(shop->users, shop->users / 20.0));
    sheet_number(sheet, FIRST_PHONE + random_zipf(shop->phones, 15));
    sheet_number(sheet, random_share(behaviors, LENGTH(behaviors)));
    sheet_format(sheet, "%d", date.tm_mon + 1);
    sheet_format(sheet, "%d", date.tm_mday);
    sheet_end_row(sheet);
}

static void write_comment(struct sheet *sheet, const struct shop *shop, time_t when)
{
    static const char *const subjects[] = {"手机", "屏幕", "物流", "拍照效果", "电池续航",
                                           "外观", "客服", "音质", "Face ID",  "5G信号"};
    static const char *const verdicts[] = {"非常好",   "不错",     "很满意",   "一般",
                                           "超出预期", "有点失望", "还可以吧", "\"真香\""};
    static const char *const ranks[] = {"PLUS会员", "金牌会员",       "银牌会员",
                                        "钻石会员", "铜牌会员",       "注册会员",
                                        "企业会员", "PLUS会员[试用]", "校园会员"};
    static const char *const sources[] = {"Android客户端", "iPhone客户端", "微信购物", ""};
    uint32_t user = FIRST_USER + random_below(shop->users);

    sheet_number(sheet, FIRST_PHONE + random_zipf(shop->phones, 15));
    sheet_empty(sheet);
    for (unsigned clauses = 1 + random_zipf(8, 2); clauses > 0; clauses--) {
        fputs(RANDOM_ITEM(subjects), sheet->file);
        fputs(RANDOM_ITEM(verdicts), sheet->file);
        fputs(clauses > 1 ? "，" : "。", sheet->file);
    }
    sheet_timestamp(sheet, when);
    sheet_number(sheet, user);
    sheet_format(sheet, "用户%u", user);
    sheet_text(sheet, RANDOM_ITEM(ranks));
    sheet_text(sheet, RANDOM_ITEM(COLORS));
    sheet_number(sheet, random_zipf(30, 0.5));
    sheet_number(sheet, 5 - random_zipf(5, 0.3));
    sheet_text(sheet, RANDOM_ITEM(sources));
    sheet_end_row(sheet);
}

int main(int argc, char **argv)
{
    struct request request = request_parse(argc, argv);
    uint32_t rows = (uint32_t)request.rows;
    struct shop shop = {.phones = 300 + rows / 100, .users = 1 + rows / 20, .comments = rows / 12};

    struct sheet sheet = sheet_create(&request, "phones.csv", ',');
    for (uint32_t i = 0; i < shop.phones; i++)
        write_phone(&sheet, FIRST_PHONE + i);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "users.csv", ',');
    for (uint32_t i = 0; i < shop.users; i++)
        write_user(&sheet, FIRST_USER + i);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "actions.csv", ',');
    for (uint32_t i = 0; i < rows; i++)
        write_action(&sheet, &shop, (i + 1.0) / rows);
    sheet_close(&sheet);

    sheet = sheet_create(&request, "comments.tsv", '\t');
    time_t start = midnight_of(2018, 5, 11);
    time_t span = midnight_of(2018, 11, 12) - start;
    for (uint32_t i = 0; i < shop.comments; i++)
        write_comment(&sheet, &shop, start + span * i / shop.comments);
    sheet_close(&sheet);
    return 0;
}
