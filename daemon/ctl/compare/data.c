#include "ctl/compare/data.h"

#include "base/markup.h"
#include "base/quantity.h"
#include "ctl/compare/summary.h"
#include "model/probe.h"

#include <math.h>
#include <string.h>

/* A path may hold any bytes, and JSON only UTF-8. */
static json_t *path_to_json(const char *path)
{
    char clean[4096];
    TEXT_COPY(clean, path);
    json_t *exact = *path ? json_string(path) : json_null();
    return exact ? exact : json_string(clean);
}

static json_t *list_slow_rates(const Owner *owner)
{
    json_t *all = json_array();
    for (size_t i = 0; i < owner->n_samples; i++) {
        const Sample *sample = &owner->samples[i];
        if (sample->is_slow)
            json_array_append_new(all, json_pack("{s:s, s:f, s:f}", "rate", sample->series->name,
                                                 "value", sample->value, "median",
                                                 sample->series->median));
    }
    return all;
}

static json_t *finding_to_json(const Report *report, const Finding *finding)
{
    const Owner *device = finding->device;
    json_t *json = json_object();
    json_put_text(json, "code", finding->code);
    json_put_text(json, "verdict", verdict_names[finding->verdict]);
    json_put_text(json, "device", device ? device->id : "");
    json_put(json, "index", device ? json_integer(device->index) : NULL);
    json_put_text(json, "serial", device ? device->serial : "");
    json_put_text(json, "message", finding->message);
    if (text_equal(finding->code, CODE_SLOW))
        json_put(json, "rates", list_slow_rates(device ? device : report->owners));
    return json;
}

static json_t *report_to_json(const Report *report)
{
    json_t *json = json_object(), *reasons = json_array();
    for (size_t i = 0; i < report->n_findings; i++)
        json_array_append_new(reasons, finding_to_json(report, &report->findings[i]));
    json_put(json, "file", path_to_json(report->file));
    json_put_text(json, "host", report->host);
    json_put_text(json, "verdict", verdict_names[report_verdict(report)]);
    json_put(json, "reasons", reasons);
    return json;
}

static json_t *series_to_json(const Series *series)
{
    json_t *json = json_object();
    json_put_text(json, "model", series->model);
    json_put_text(json, "rate", series->name);
    json_put_text(json, "unit", probe_unit(series->name));
    json_put_shared(json, "conditions", series->conditions);
    json_put_u64(json, "results", series->n_points);
    json_put_u64(json, "nodes", series->n_nodes);
    json_put_real(json, "median", series->median);
    json_put_real(json, "limit", series->limit > 0 ? series->limit : NAN);
    json_put_real(json, "slowest", series->slowest);
    json_put_real(json, "fastest", series->fastest);
    return json;
}

json_t *comparison_to_json(const Comparison *comparison)
{
    json_t *json = json_object(), *hosts = json_object(), *nodes = json_array(),
           *rates = json_array();
    for (Verdict verdict = N_VERDICTS; verdict-- > 0;) {
        AUTO_FREE char *list = comparison_hosts(comparison, verdict);
        json_put(hosts, verdict_names[verdict], json_string(list));
    }
    EACH_REPORT (report, comparison)
        json_array_append_new(nodes, report_to_json(report));
    for (size_t i = 0; i < comparison->n_series; i++)
        if (comparison->series[i]->n_points)
            json_array_append_new(rates, series_to_json(comparison->series[i]));
    AUTO_FREE char *headline = summary_headline(comparison);
    json_put_text(json, "summary", headline);
    json_put(json, "hosts", hosts);
    json_put(json, "nodes", nodes);
    json_put_shared(json, "differences", comparison->differences);
    json_put(json, "rates", rates);
    return json;
}

static void add_row(StrBuf *out, const Report *report, const Finding *finding)
{
    const Owner *device = finding->device;
    const ShortText index = device ? format_u64(device->index) : (ShortText){""};
    const char *const cells[] = {
        report->host,
        verdict_names[report_verdict(report)],
        index.text,
        device ? device->id : "",
        device ? device->serial : "",
        finding->code,
        finding->message,
        report->file,
    };
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
        markup_add_csv(out, cells[i]);
        strbuf_add(out, i + 1 < ARRAY_SIZE(cells) ? "," : "\r\n");
    }
}

void comparison_to_csv(const Comparison *comparison, StrBuf *out)
{
    strbuf_add(out, "host,verdict,index,device,serial,code,message,file\r\n");
    EACH_REPORT (report, comparison) {
        if (report->n_findings == 0)
            add_row(out, report, &(Finding){.code = "", .message = ""});
        for (size_t i = 0; i < report->n_findings; i++)
            add_row(out, report, &report->findings[i]);
    }
}
