/* The dashboard and the OpenAPI file, which the assembler copies into the binary. They hold no
 * data, so they need no token. */
#include "app/http/routes.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"app/" path "\"\n.byte 0\n.popsection");    \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT: a declarator */

EMBED(index_html, "dashboard/index.html");
EMBED(style_css, "dashboard/style.css");
EMBED(icon_svg, "dashboard/icon.svg");
EMBED(main_js, "dashboard/main.js");
EMBED(api_js, "dashboard/api.js");
EMBED(card_js, "dashboard/card.js");
EMBED(charts_js, "dashboard/charts.js");
EMBED(dom_js, "dashboard/dom.js");
EMBED(figures_js, "dashboard/figures.js");
EMBED(format_js, "dashboard/format.js");
EMBED(layout_js, "dashboard/layout.js");
EMBED(panels_js, "dashboard/panels.js");
EMBED(openapi_json, "http/openapi.json");

static const char SCRIPT[] = "text/javascript; charset=utf-8";

static const struct {
    const char *path, *type, *contents;
} ASSETS[] = {
    {"/", "text/html; charset=utf-8", index_html},
    {"/style.css", "text/css; charset=utf-8", style_css},
    {"/icon.svg", "image/svg+xml", icon_svg},
    {"/main.js", SCRIPT, main_js},
    {"/api.js", SCRIPT, api_js},
    {"/card.js", SCRIPT, card_js},
    {"/charts.js", SCRIPT, charts_js},
    {"/dom.js", SCRIPT, dom_js},
    {"/figures.js", SCRIPT, figures_js},
    {"/format.js", SCRIPT, format_js},
    {"/layout.js", SCRIPT, layout_js},
    {"/panels.js", SCRIPT, panels_js},
    {"/api/openapi.json", "application/json", openapi_json},
};

bool answer_asset(struct request *request)
{
    for (size_t i = 0; i < COUNT_OF(ASSETS); i++) {
        if (strcmp(request->name, ASSETS[i].path) == 0) {
            request->type = ASSETS[i].type;
            buffer_append_string(&request->body, ASSETS[i].contents);
            return true;
        }
    }
    return request_fail(request, MHD_HTTP_NOT_FOUND,
                        "there is nothing at %s; /api/openapi.json lists what there is",
                        request->name);
}
