#include "report/rate_tables.h"

#include "model/probe.h"
#include "report/report_fields.h"

static bool is_same_rate(const json_t *a, const json_t *b)
{
    return text_equal(json_get_text(a, "rate"), json_get_text(b, "rate")) &&
           text_equal(json_get_text(a, "probe"), json_get_text(b, "probe"));
}

static const json_t *find_rate(const json_t *rates, const char *id, const json_t *like)
{
    JSON_EACH (rate, rates)
        if (text_equal(json_get_text(rate, "device"), id) && is_same_rate(rate, like))
            return rate;
    return NULL;
}

/* The entry that heads the row: the first with the highest floor. */
static const json_t *find_leader(const json_t *rates, const TextList *ids, const json_t *like)
{
    const json_t *leader = NULL;
    for (size_t i = 0; i < ids->count; i++) {
        const json_t *rate = find_rate(rates, ids->items[i], like);
        if (rate && (!leader || json_get_real(rate, "minimum") > json_get_real(leader, "minimum")))
            leader = rate;
    }
    return leader;
}

static void add_speed(Writer *writer, const json_t *rate)
{
    const double speed = json_get_real(rate, "value");
    if (speed <= 0)
        writer_cell(writer, TONE_PLAIN, "-");
    else if (speed < json_get_real(rate, "minimum"))
        writer_cellf(writer, TONE_BAD, "%s low", format_rate(speed).text);
    else
        writer_cell(writer, TONE_PLAIN, format_rate(speed).text);
}

static void write_table(Writer *writer, const json_t *rates, const TextList *ids,
                        const char *heading, const char *columns)
{
    writer_table(writer, heading, columns);
    JSON_EACH (rate, rates) {
        if (find_leader(rates, ids, rate) != rate)
            continue;
        const double floor = json_get_real(rate, "minimum");
        const char *not_applied = json_get_text(rate, "minimum_not_applied");
        if (writer->syntax == SYNTAX_TEXT && floor <= 0 && !*not_applied)
            continue;
        writer_cellf(writer, TONE_PLAIN, "%s.%s", json_get_text(rate, "probe"),
                     json_get_text(rate, "rate"));
        if (floor > 0)
            writer_cellf(writer, TONE_PLAIN, "%.10g", floor);
        else if (*not_applied)
            writer_cellf(writer, TONE_PLAIN, "not for this run: %s", not_applied);
        else
            writer_cell(writer, TONE_PLAIN, "-");
        for (size_t i = 0; i < ids->count; i++)
            add_speed(writer, find_rate(rates, ids->items[i], rate));
    }
    writer_end_table(writer);
}

void rate_tables_write(Writer *writer, const json_t *report)
{
    const json_t *rates = json_object_get(report, "rates"),
                 *devices = json_object_get(report, "devices");
    JSON_EACH (first, devices) {
        const char *model = json_get_text(first, "name");
        if (report_find(devices, "name", model) != first)
            continue;
        AUTO_TEXT_LIST TextList ids = {0};
        AUTO_STRBUF StrBuf columns = {0};
        strbuf_add(&columns, "Rate\tFloor");
        JSON_EACH (device, devices)
            if (text_equal(json_get_text(device, "name"), model) &&
                report_find(rates, "device", json_get_text(device, "id"))) {
                text_list_add(&ids, json_get_text(device, "id"));
                strbuf_printf(&columns, "\tGPU %u", json_get_u32(device, "index"));
            }
        AUTO_FREE char *heading = xasprintf("Rates of %s", model);
        write_table(writer, rates, &ids, heading, strbuf_text(&columns));
    }
    AUTO_TEXT_LIST TextList node = {0};
    text_list_add(&node, "node");
    write_table(writer, rates, &node, "Rates of the node", "Rate\tFloor\tMeasured");
}
