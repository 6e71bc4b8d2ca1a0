#include "report/node_report.h"

#include "model/probe.h"
#include "report/cluster_tables.h"
#include "report/node_csv.h"
#include "report/rate_tables.h"
#include "report/report_fields.h"

typedef struct Report {
    Writer writer;
    const json_t *json, *acceptance, *devices;
    json_t *system;
} Report;

static bool is_text(const Report *report)
{
    return report->writer.syntax == SYNTAX_TEXT;
}

static const char *or_dash(const char *text)
{
    return *text ? text : "-";
}

static Tone tone_of(const char *word)
{
    if (text_equal(word, outcome_names[OUTCOME_PASS]) ||
        text_equal(word, decision_names[DECISION_GO]))
        return TONE_GOOD;
    return text_equal(word, outcome_names[OUTCOME_FAIL]) ||
                   text_equal(word, decision_names[DECISION_NO_GO])
               ? TONE_BAD
               : TONE_WARNING;
}

static void write_verdict(Report *report)
{
    const char *verdict = json_get_text(report->acceptance, "verdict");
    const bool has_remarks = json_array_size(json_object_get(report->acceptance, "findings")) ||
                             json_array_size(json_object_get(report->acceptance, "untested"));
    const Tone tone =
        tone_of(verdict) == TONE_GOOD && has_remarks ? TONE_WARNING : tone_of(verdict);
    writer_paragraph(&report->writer, tone, "%s: %s%s", tone == TONE_BAD ? "no-go" : verdict,
                     json_get_text(report->acceptance, "summary"),
                     json_get_bool(report->acceptance, "strict") ? " (strict)" : "");
}

static void write_status(Report *report)
{
    writer_paragraph(&report->writer, TONE_PLAIN, "%s: %s", json_get_text(report->json, "status"),
                     json_get_text(report->json, "summary"));
}

static bool is_same_remark(const json_t *a, const json_t *b, const char *subject)
{
    return text_equal(json_get_text(a, "message"), json_get_text(b, "message")) &&
           text_equal(json_get_text(a, subject), json_get_text(b, subject));
}

static size_t count_like(const json_t *remarks, const json_t *like, const char *subject,
                         bool *ret_is_first)
{
    size_t count = 0;
    JSON_EACH (each, remarks)
        if (is_same_remark(each, like, subject) && count++ == 0)
            *ret_is_first = each == like;
    return count;
}

/* What is so of every device takes one row. */
static void write_remarks(Report *report, const char *key, const char *subject, const char *heading,
                          const char *columns)
{
    Writer *writer = &report->writer;
    const json_t *remarks = json_object_get(report->acceptance, key);
    const size_t n_devices = json_array_size(json_object_get(report->acceptance, "devices"));
    writer_table(writer, heading, columns);
    JSON_EACH (remark, remarks) {
        bool is_first = false;
        const bool is_of_all =
            count_like(remarks, remark, subject, &is_first) == n_devices && n_devices > 1;
        if (is_of_all && !is_first)
            continue;
        writer_cell(writer, TONE_PLAIN,
                    is_of_all ? "every device" : json_get_text(remark, "device"));
        writer_cell(writer, text_equal(subject, "code") ? TONE_BAD : TONE_WARNING,
                    or_dash(json_get_text(remark, subject)));
        writer_cell(writer, TONE_PLAIN, json_get_text(remark, "message"));
    }
}

static void write_findings_and_gaps(Report *report)
{
    write_remarks(report, "findings", "code", "Findings", "Device\tReason\tMessage");
    write_remarks(report, "untested", "probe", "Not tested", "Device\tProbe\tWhat, and why");
}

static ShortText describe_link(const json_t *device)
{
    const json_t *telemetry = json_get_object(device, "telemetry");
    ShortText link = {""};
    if (json_get_real(telemetry, "pcie_lanes") > 0)
        TEXT_FORMAT(link.text, "%g GT/s x%g",
                    json_get_real(telemetry, "pcie_transfers_per_second") / 1e9,
                    json_get_real(telemetry, "pcie_lanes"));
    return link;
}

static ShortText describe_power_limit(const json_t *device)
{
    const double watts = json_get_real(json_get_object(device, "telemetry"), "power_limit_watts");
    ShortText limit = {""};
    if (watts > 0)
        TEXT_FORMAT(limit.text, "%.0f W", watts);
    return limit;
}

static void add_line(Table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    table_add(table, "%s", label);
    table_add(table, "%s", text);
}

static void add_details(Table *table, const char *probe, const json_t *result)
{
    const json_t *values = json_get_object(result, "values");
    const char *replay = json_get_text(json_get_object(result, "evidence"), "replay");
    if (json_is_number(json_object_get(values, "mean_abs_error"))) {
        table_add(table, "%s", probe);
        table_add(table, "error against float64: maximum %.2e, mean %.2e",
                  json_get_real(values, "max_abs_error"), json_get_real(values, "mean_abs_error"));
    }
    if (*replay) {
        table_add(table, "replay");
        table_add_command(table, replay);
    }
}

static void write_device_as_text(Report *report, const json_t *device, const json_t *judged)
{
    Writer *writer = &report->writer;
    writer_paragraph(writer, TONE_PLAIN, "%s: %s (GPU %u)", json_get_text(device, "id"),
                     json_get_text(device, "name"), json_get_u32(device, "index"));
    Table table = {.columns = 2};
    if (json_get_u32(device, "compute_units") && json_get_u64(device, "memory_bytes")) {
        table_add(&table, "device");
        table_add(&table, "%s, %u compute units, %s", json_get_text(device, "type"),
                  json_get_u32(device, "compute_units"),
                  format_size(json_get_u64(device, "memory_bytes")).text);
    }
    for (const char *const *key = TEXTS("serial", "vbios", "driver", "pci"); *key; key++)
        add_line(&table, *key, json_get_text(device, *key));
    add_line(&table, "link", describe_link(device).text);
    add_line(&table, "power limit", describe_power_limit(device).text);
    json_t *results = json_get_object(device, "probes"), *result;
    const char *probe;
    json_object_foreach (results, probe, result)
        add_details(&table, probe, result);
    add_line(&table, "verdict", json_get_text(judged, "summary"));
    table_flush_within(&table, "  ", writer->width, writer->out);
}

static void begin_device_row(Writer *writer, const json_t *device, const char *const *keys)
{
    writer_cellf(writer, TONE_PLAIN, "%u", json_get_u32(device, "index"));
    for (; *keys; keys++)
        writer_cell(writer, TONE_PLAIN, or_dash(json_get_text(device, *keys)));
}

static void write_devices(Report *report)
{
    Writer *writer = &report->writer;
    writer_table(writer, "Devices", "GPU\tDevice\tName\tVerdict");
    JSON_EACH (judged, json_object_get(report->acceptance, "devices")) {
        const json_t *device = report_find(report->devices, "id", json_get_text(judged, "device"));
        if (is_text(report)) {
            write_device_as_text(report, device, judged);
            continue;
        }
        begin_device_row(writer, device, TEXTS("id", "name"));
        writer_cell(writer, tone_of(json_get_text(judged, "verdict")),
                    json_get_text(judged, "summary"));
    }
}

static void write_hardware(Report *report)
{
    Writer *writer = &report->writer;
    writer_table(writer, NULL, "GPU\tSerial\tPart\tVBIOS\tDriver\tPCI\tLink\tPower limit");
    JSON_EACH (device, report->devices) {
        begin_device_row(writer, device, TEXTS("serial", "part_number", "vbios", "driver", "pci"));
        writer_cell(writer, TONE_PLAIN, or_dash(describe_link(device).text));
        writer_cell(writer, TONE_PLAIN, or_dash(describe_power_limit(device).text));
    }
}

static void write_results(Report *report)
{
    Writer *writer = &report->writer;
    const bool has_names =
        writer->syntax == SYNTAX_MARKDOWN; /* whose rows are pasted into tickets */
    size_t count;
    AUTO_FREE ReportResult *results = report_list_results(report->json, &count);
    writer_table(writer, is_text(report) ? NULL : "Results",
                 has_names ? "Device\tName\tProbe\tOutcome\tFigures"
                           : "Device\tProbe\tOutcome\tFigures");
    for (const ReportResult *row = results; row < results + count; row++) {
        writer_cell(writer, TONE_PLAIN, row->id);
        if (has_names)
            writer_cell(writer, TONE_PLAIN, json_get_text(row->device, "name"));
        writer_cell(writer, TONE_PLAIN, row->probe);
        writer_cell(writer, tone_of(row->outcome), row->outcome);
        writer_cell(writer, TONE_PLAIN, row->message);
    }
}

static void add_pair(Writer *writer, const char *name, const char *value)
{
    writer_cell(writer, TONE_PLAIN, name);
    writer_cell(writer, TONE_PLAIN, value);
}

static void write_replays(Report *report)
{
    writer_table(&report->writer, "To repeat a mismatch", "Probe\tCommand");
    JSON_EACH (device, report->devices) {
        json_t *results = json_get_object(device, "probes"), *result;
        const char *probe;
        json_object_foreach (results, probe, result) {
            const char *replay = json_get_text(json_get_object(result, "evidence"), "replay");
            if (*replay)
                add_pair(&report->writer, probe, replay);
        }
    }
}

static void write_ports(Report *report)
{
    Writer *writer = &report->writer;
    writer_table(writer, "RDMA ports", "Port\tPCI\tBoard\tFirmware\tState\tStatus\tRate");
    JSON_EACH (port, json_object_get(report->json, "ports")) {
        for (const char *const *key = TEXTS("id", "pci", "board", "firmware", "state", "status");
             *key; key++)
            writer_cell(writer, TONE_PLAIN, or_dash(json_get_text(port, *key)));
        writer_cellf(writer, TONE_NUMBER, "%g Gb/s", json_get_real(port, "rate_gbps"));
    }
}

static void write_texts(Writer *writer, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (json_is_string(value))
            add_pair(writer, key, json_string_value(value));
}

static void write_system(Report *report)
{
    Writer *writer = &report->writer;
    writer_table(writer, "System", "Fact\tValue");
    write_texts(writer, report->system);
    JSON_EACH (source, json_object_get(report->system, "sources"))
        add_pair(writer, json_get_text(source, "name"), json_get_text(source, "message"));
    writer_table(writer, "Settings that differ from their defaults", "Setting\tValue");
    write_texts(writer, json_get_object(report->json, "settings"));
}

static void write_system_as_text(Report *report)
{
    static const char *const rows[][2] = {
        {"host", "hostname"}, {"system", "os"},         {"kernel", "kernel"},
        {"cpu", "cpu_model"}, {"cuda", "cuda_version"}, {"rocm", "rocm_version"},
    };
    Table table = {.columns = 2};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        add_line(&table, rows[i][0], json_get_text(report->system, rows[i][1]));
    JSON_EACH (source, json_object_get(report->system, "sources"))
        add_line(&table, json_get_text(source, "name"), json_get_text(source, "message"));
    writer_paragraph(&report->writer, TONE_PLAIN, "gpuwatchd %s",
                     json_get_text(report->system, "gpuwatchd_version"));
    table_flush_within(&table, "  ", report->writer.width, report->writer.out);
}

static void write_rates(Report *report)
{
    rate_tables_write(&report->writer, report->json);
    AUTO_TEXT_LIST TextList unmatched =
        json_to_texts(json_object_get(report->acceptance, "unmatched_sections"));
    AUTO_FREE char *names = text_list_join(&unmatched, "], [");
    if (unmatched.count)
        writer_paragraph(&report->writer, TONE_PLAIN,
                         "These sections of health.minimums match no device here: [%s]", names);
}

static Report report_begin(const json_t *json, Syntax syntax, StrBuf *out)
{
    json_t *system = json_get_object(json, "system");
    AUTO_FREE char *title = xasprintf("GPU test of %s", report_node_name(json));
    return (Report){writer_begin(syntax, title, "td.bad { white-space: nowrap }\n", out), json,
                    json_get_object(json, "acceptance"), json_object_get(json, "devices"), system};
}

/* A terminal shows the end, so the verdict comes last. */
void node_report_write_text(const json_t *json, size_t width, StrBuf *out)
{
    Report report = report_begin(json, SYNTAX_TEXT, out);
    report.writer.width = width;
    write_system_as_text(&report);
    write_devices(&report);
    write_results(&report);
    write_rates(&report);
    cluster_tables_write(&report.writer, json);
    write_findings_and_gaps(&report);
    write_status(&report);
    write_verdict(&report);
    writer_end(&report.writer);
}

static void write_document(const json_t *json, Syntax syntax, StrBuf *out)
{
    Report report = report_begin(json, syntax, out);
    AUTO_TEXT_LIST TextList asked = json_to_texts(json_object_get(report.acceptance, "asked"));
    AUTO_FREE char *probes = text_list_join(&asked, ", ");
    write_verdict(&report);
    write_status(&report);
    writer_paragraph(&report.writer, TONE_PLAIN, "Finished at %s. Probes: %s.",
                     json_get_text(report.acceptance, "finished_at"), probes);
    write_findings_and_gaps(&report);
    cluster_tables_write(&report.writer, json);
    write_rates(&report);
    write_devices(&report);
    write_hardware(&report);
    write_results(&report);
    write_replays(&report);
    write_ports(&report);
    write_system(&report);
    writer_end(&report.writer);
}

void node_report_write(const json_t *report, OutputFormat format, StrBuf *out)
{
    if (format == OUTPUT_JSON) {
        AUTO_FREE char *text = json_dumps(report, JSON_INDENT(2) | JSON_DIGITS);
        strbuf_printf(out, "%s\n", text);
    } else if (format == OUTPUT_CSV)
        node_csv_write(report, out);
    else
        write_document(report, format == OUTPUT_HTML ? SYNTAX_HTML : SYNTAX_MARKDOWN, out);
}

bool node_report_save(const json_t *report, const char *path, Error *error)
{
    AUTO_STRBUF StrBuf text = {0};
    node_report_write(report, output_format_of(path), &text);
    return output_save(path, strbuf_text(&text), error);
}
