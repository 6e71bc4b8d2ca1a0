#include "report/node_csv.h"

#include "base/markup.h"
#include "model/probe.h"
#include "model/values.h"
#include "report/report_fields.h"

/* The first eight columns are released, so new ones go at the end. */
#define HEADING                                                                                 \
    "device,name,probe,outcome,message,figure,item,value,minimum,host,serial,verdict,finished_" \
    "at\r\n"

typedef struct Csv {
    const json_t *report, *acceptance;
    StrBuf *out;
    ReportResult row; /* the cells that the next rows share */
    bool has_written; /* any of them */
} Csv;

static void add_cells(StrBuf *out, const char *const *cells)
{
    for (; *cells; cells++) {
        markup_add_csv(out, *cells);
        strbuf_add(out, ",");
    }
}

static void add_number(StrBuf *out, const json_t *number)
{
    if (json_is_number(number))
        strbuf_printf(out, "%.12g", json_number_value(number));
    strbuf_add(out, ",");
}

static void add_row(Csv *csv, const char *figure, const char *item, const json_t *value,
                    const json_t *minimum)
{
    const ReportResult *row = &csv->row;
    add_cells(csv->out, TEXTS(row->id, json_get_text(row->device, "name"), row->probe, row->outcome,
                              row->message, figure, item));
    add_number(csv->out, value);
    add_number(csv->out, minimum);
    add_cells(csv->out, TEXTS(report_node_name(csv->report), json_get_text(row->device, "serial"),
                              json_get_text(csv->acceptance, "verdict")));
    markup_add_csv(csv->out, json_get_text(csv->acceptance, "finished_at"));
    strbuf_add(csv->out, "\r\n");
    csv->has_written = true;
}

static const json_t *find_minimum(const Csv *csv, const char *figure)
{
    JSON_EACH (rate, json_object_get(csv->report, "rates"))
        if (text_equal(json_get_text(rate, "rate"), figure) &&
            text_equal(json_get_text(rate, "probe"), csv->row.probe) &&
            text_equal(json_get_text(rate, "device"), csv->row.id))
            return json_object_get(rate, "minimum");
    return NULL;
}

static void add_value(const char *name, const char *item, double number, void *context)
{
    AUTO_JSON json_t *value = json_real(number);
    add_row(context, name, item, value, *item ? NULL : find_minimum(context, name));
}

static void add_results(Csv *csv)
{
    size_t count;
    AUTO_FREE ReportResult *results = report_list_results(csv->report, &count);
    for (size_t i = 0; i < count; i++) {
        ProbeId probe;
        if (!probe_from_name(NULL, results[i].probe, &probe))
            probe = PROBE_COMMAND;
        csv->row = results[i];
        csv->has_written = false;
        values_each(probe, results[i].values, add_value, csv);
        if (!csv->has_written)
            add_row(csv, "", "", NULL, NULL);
    }
}

/* A row that is no probe's result. `kind` stands in the column `outcome`. */
static void add_note(Csv *csv, const char *id, const char *probe, const char *kind,
                     const char *figure, const char *message)
{
    const json_t *device = report_find(json_object_get(csv->report, "devices"), "id", id);
    csv->row = (ReportResult){id, device, probe, kind, message, NULL};
    add_row(csv, figure, "", NULL, NULL);
}

static void add_texts(Csv *csv, const char *kind, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (json_is_string(value))
            add_note(csv, "node", "", kind, key, json_string_value(value));
}

void node_csv_write(const json_t *report, StrBuf *out)
{
    Csv csv = {report, json_get_object(report, "acceptance"), .out = out};
    strbuf_add(out, HEADING);
    add_results(&csv);
    JSON_EACH (each, json_object_get(csv.acceptance, "findings"))
        add_note(&csv, json_get_text(each, "device"), "", "finding", json_get_text(each, "code"),
                 json_get_text(each, "message"));
    JSON_EACH (each, json_object_get(csv.acceptance, "untested"))
        add_note(&csv, json_get_text(each, "device"), json_get_text(each, "probe"), "untested", "",
                 json_get_text(each, "message"));
    JSON_EACH (device, json_object_get(report, "devices"))
        for (const char *const *key = TEXTS("pci", "part_number", "vbios", "driver"); *key; key++)
            if (*json_get_text(device, *key))
                add_note(&csv, json_get_text(device, "id"), "", "fact", *key,
                         json_get_text(device, *key));
    add_texts(&csv, "fact", json_get_object(report, "system"));
    add_texts(&csv, "setting", json_get_object(report, "settings"));
    add_note(&csv, "node", "", "verdict", json_get_bool(csv.acceptance, "strict") ? "strict" : "",
             json_get_text(csv.acceptance, "summary"));
}
