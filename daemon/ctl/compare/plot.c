/* Positions across are in percent of the width, so that the text keeps its size on any screen. */
#include "ctl/compare/plot.h"

#include "base/markup.h"
#include "ctl/compare/outliers.h"

#include <math.h>

/* Every plot has the same axis, in percent of its median. */
#define AXIS_FROM 58
#define AXIS_TO 113
#define TICK_STEP 10
#define N_BINS (2 * (AXIS_TO - AXIS_FROM))

#define MAX_NAMES 3
#define MAX_DOTS 200
#define LINE_PIXELS 14
#define PLOT_PIXELS (MAX_NAMES * LINE_PIXELS + 4)
#define LEAST_BAR_PIXELS 1.5
#define ROOM_FOR_A_NAME 42 /* of the width */

const char plot_style[] =
    ".hosts { display: flex; gap: 8px; margin: 4px 0 }\n"
    ".hosts span { flex: 0 0 76px; color: var(--dim) }\n"
    ".hosts code { overflow-wrap: anywhere; user-select: all }\n"
    "td:nth-child(-n+4):not(:last-child) { white-space: nowrap } td:last-child:not(.number) "
    "{ min-width: 240px }\n"
    ".legend { margin: -4px 0 8px; color: var(--dim); font-size: 12px }\n"
    ".plots { display: grid; gap: 8px;\n"
    "  grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr)) }\n"
    "figure { margin: 0; padding: 7px 10px 3px; border: 1px solid var(--rule); border-radius: "
    "6px;\n"
    "  background: var(--card); break-inside: avoid }\n"
    "figcaption { display: flex; flex-wrap: wrap; gap: 0 8px; margin-bottom: 4px; font-size: "
    "12px;\n"
    "  color: var(--dim); overflow-wrap: anywhere }\n"
    "figcaption b { flex: 1 1 auto; color: var(--ink); font-weight: 600 }\n"
    "figure > svg { display: block; font-size: 11px }\n"
    ".under { fill: var(--bad); opacity: .07 } .limit { stroke: var(--bad); opacity: .6 }\n"
    ".grid { stroke: var(--rule) } .tick { fill: var(--dim); text-anchor: middle; font-size: 10px "
    "}\n"
    ".bars { fill: #4a86d8 } .slow { fill: var(--bad); font-weight: 600 }\n"
    "text.slow { stroke: var(--card); stroke-width: 3px; paint-order: stroke }\n";

const char plot_legend[] =
    "<div class=\"legend\">Every result, as a share of its rate's median. A dot is a slow one: it "
    "is under the limit, which is shaded, or stands out beside its GPU's or node's other "
    "results.</div>\n";

static double percent_of(const Series *series, Point point)
{
    return 100 * point_sample(point)->value / series->median;
}

/* What is off the axis is drawn at its end. */
static double position_of(double percent)
{
    return fmin(fmax(100 * (percent - AXIS_FROM) / (AXIS_TO - AXIS_FROM), 1), 99.5);
}

static void write_line(StrBuf *out, const char *class, double x)
{
    strbuf_printf(out, "<line class=\"%s\" x1=\"%.1f%%\" x2=\"%.1f%%\" y2=\"%d\"/>", class, x, x,
                  PLOT_PIXELS);
}

static void write_axis(const Series *series, StrBuf *out)
{
    const double limit = position_of(100 * series->limit / series->median);
    for (int tick = DIV_ROUND_UP(AXIS_FROM, TICK_STEP) * TICK_STEP; tick < AXIS_TO;
         tick += TICK_STEP) {
        write_line(out, "grid", position_of(tick));
        strbuf_printf(out, "<text class=\"tick\" x=\"%.1f%%\" y=\"%d\">%d%%</text>",
                      position_of(tick), PLOT_PIXELS + LINE_PIXELS - 2, tick);
    }
    strbuf_printf(out, "<rect class=\"under\" width=\"%.1f%%\" height=\"%d\"/>", limit,
                  PLOT_PIXELS);
    write_line(out, "limit", limit);
}

static void write_histogram(const Series *series, StrBuf *out)
{
    size_t bins[N_BINS] = {0}, fullest = 0;
    for (size_t i = 0; i < series->n_points; i++) {
        if (point_sample(series->points[i])->is_slow)
            continue;
        size_t *bin =
            &bins[(size_t)(position_of(percent_of(series, series->points[i])) * N_BINS / 100)];
        ++*bin;
        fullest = MAX(fullest, *bin);
    }
    strbuf_printf(out,
                  "\n<svg height=\"%d\" viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">"
                  "<path class=\"bars\" d=\"",
                  PLOT_PIXELS, N_BINS, PLOT_PIXELS);
    for (size_t i = 0; i < ARRAY_SIZE(bins); i++)
        if (bins[i])
            strbuf_printf(
                out, "M%zu %dv-%.1fh.8V%dz", i, PLOT_PIXELS,
                fmax(LEAST_BAR_PIXELS, (PLOT_PIXELS - 2) * (double)bins[i] / (double)fullest),
                PLOT_PIXELS);
    strbuf_add(out, "\"/></svg>\n");
}

static void write_name(const Series *series, Point point, size_t host_size, StrBuf *out)
{
    char host[256];
    text_format(host, MIN(host_size, sizeof host), "%s", point.owner->report->host);
    markup_add_html(out, host);
    if (!point.owner->is_node)
        strbuf_printf(out, " GPU %u", point.owner->index);
    strbuf_printf(out, ", %.0f%%", percent_of(series, point));
}

/* With `line` at MAX_NAMES it is on the axis, and named only under the pointer. */
static void write_dot(const Series *series, Point point, int line, StrBuf *out)
{
    const double x = position_of(percent_of(series, point));
    const int y = line < MAX_NAMES ? line * LINE_PIXELS + 8 : PLOT_PIXELS - 2;
    strbuf_printf(out, "<circle class=\"slow\" cx=\"%.1f%%\" cy=\"%d\" r=\"%d\"><title>", x, y,
                  line < MAX_NAMES ? 4 : 2);
    write_name(series, point, SIZE_MAX, out);
    strbuf_add(out, "</title></circle>\n");
    if (line == MAX_NAMES)
        return;
    strbuf_printf(out, "<text class=\"slow\" x=\"%.1f%%\" y=\"%d\" %s>", x, y + 4,
                  x > ROOM_FOR_A_NAME ? "dx=\"-8\" text-anchor=\"end\"" : "dx=\"8\"");
    write_name(series, point, 20, out);
    strbuf_add(out, "</text>\n");
}

static int compare_points(const void *left, const void *right)
{
    const double a = point_sample(*(const Point *)left)->value;
    const double b = point_sample(*(const Point *)right)->value;
    return (a > b) - (a < b);
}

/* The slowest result of each of the slowest nodes has its name beside it. */
static void write_dots(const Series *series, Point *slow, size_t count, StrBuf *out)
{
    const Report *named[MAX_NAMES] = {0};
    int n_named = 0;
    qsort(slow, count, sizeof *slow, compare_points);
    for (size_t i = 0; i < MIN(count, MAX_DOTS); i++) {
        bool gets_name = n_named < MAX_NAMES;
        for (int line = 0; line < n_named; line++)
            gets_name &= named[line] != slow[i].owner->report;
        write_dot(series, slow[i], gets_name ? n_named : MAX_NAMES, out);
        if (gets_name)
            named[n_named++] = slow[i].owner->report;
    }
}

void plot_write(const Series *series, const char *title, StrBuf *out)
{
    AUTO_FREE Point *slow = xcalloc(series->n_points, sizeof *slow);
    size_t n_slow = 0;
    for (size_t i = 0; i < series->n_points; i++)
        if (point_sample(series->points[i])->is_slow)
            slow[n_slow++] = series->points[i];

    strbuf_add(out, "<figure><figcaption><b>");
    markup_add_html(out, title);
    strbuf_add(out, "</b>");
    if (n_slow)
        strbuf_printf(out, " <span class=\"bad\">%zu slow</span>", n_slow);
    strbuf_printf(out, " <span>median %s</span></figcaption>\n",
                  series_format(series, series->median).text);
    strbuf_printf(out,
                  "<svg role=\"img\" width=\"100%%\" height=\"%d\" "
                  "aria-label=\"%zu results, from %.0f%% to %.0f%% of the median\">\n",
                  PLOT_PIXELS + LINE_PIXELS, series->n_points,
                  100 * series->slowest / series->median, 100 * series->fastest / series->median);
    write_axis(series, out);
    write_histogram(series, out);
    write_dots(series, slow, n_slow, out);
    strbuf_add(out, "</svg></figure>\n");
}
