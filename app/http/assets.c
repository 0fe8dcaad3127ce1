/* The dashboard and the OpenAPI file, compiled into the binary. They hold no data, so they need no
 * token. */
#include "app/http/routes.h"

static const unsigned char INDEX_HTML[] = {
#embed "../dashboard/index.html" suffix(, 0)
};
static const unsigned char STYLE_CSS[] = {
#embed "../dashboard/style.css" suffix(, 0)
};
static const unsigned char ICON_SVG[] = {
#embed "../dashboard/icon.svg" suffix(, 0)
};
static const unsigned char MAIN_JS[] = {
#embed "../dashboard/main.js" suffix(, 0)
};
static const unsigned char API_JS[] = {
#embed "../dashboard/api.js" suffix(, 0)
};
static const unsigned char CARD_JS[] = {
#embed "../dashboard/card.js" suffix(, 0)
};
static const unsigned char CHARTS_JS[] = {
#embed "../dashboard/charts.js" suffix(, 0)
};
static const unsigned char DOM_JS[] = {
#embed "../dashboard/dom.js" suffix(, 0)
};
static const unsigned char FIGURES_JS[] = {
#embed "../dashboard/figures.js" suffix(, 0)
};
static const unsigned char FORMAT_JS[] = {
#embed "../dashboard/format.js" suffix(, 0)
};
static const unsigned char LAYOUT_JS[] = {
#embed "../dashboard/layout.js" suffix(, 0)
};
static const unsigned char PANELS_JS[] = {
#embed "../dashboard/panels.js" suffix(, 0)
};
static const unsigned char OPENAPI_JSON[] = {
#embed "openapi.json" suffix(, 0)
};

static const char SCRIPT[] = "text/javascript; charset=utf-8";

static const struct {
    const char *path, *type;
    const unsigned char *contents;
} ASSETS[] = {
    {"/", "text/html; charset=utf-8", INDEX_HTML},
    {"/style.css", "text/css; charset=utf-8", STYLE_CSS},
    {"/icon.svg", "image/svg+xml", ICON_SVG},
    {"/main.js", SCRIPT, MAIN_JS},
    {"/api.js", SCRIPT, API_JS},
    {"/card.js", SCRIPT, CARD_JS},
    {"/charts.js", SCRIPT, CHARTS_JS},
    {"/dom.js", SCRIPT, DOM_JS},
    {"/figures.js", SCRIPT, FIGURES_JS},
    {"/format.js", SCRIPT, FORMAT_JS},
    {"/layout.js", SCRIPT, LAYOUT_JS},
    {"/panels.js", SCRIPT, PANELS_JS},
    {"/api/openapi.json", "application/json", OPENAPI_JSON},
};

bool answer_asset(struct request *request)
{
    for (size_t i = 0; i < COUNT_OF(ASSETS); i++) {
        if (strcmp(request->name, ASSETS[i].path) == 0) {
            request->type = ASSETS[i].type;
            buffer_append_string(&request->body, (const char *)ASSETS[i].contents);
            return true;
        }
    }
    return request_fail(request, MHD_HTTP_NOT_FOUND,
                        "there is nothing at %s; /api/openapi.json lists what there is",
                        request->name);
}
