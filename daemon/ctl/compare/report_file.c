#include "ctl/compare/report_file.h"

#include "base/file.h"
#include "base/quantity.h"
#include "ctl/compare/differences.h"
#include "ctl/compare/own_verdict.h"
#include "ctl/compare/samples.h"
#include "ctl/compare/skim.h"
#include "model/reason.h"
#include "report/report_fields.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define MAX_REPORT_BYTES (32 * MIB)
#define N_THREADS 4
#define MAX_DEVICES 1024
#define HOW_TO_WRITE "write one with gpuwatchd --once --output FILE.json"

static bool is_report(const json_t *json)
{
    return NAME_LOOKUP(status_names, json_get_text(json, "status")) >= 0 &&
           *report_node_name(json) && json_is_array(json_object_get(json, "devices"));
}

/* Every key that compare reads, at whatever depth. The others are dropped unparsed. */
static TextList list_wanted_keys(void)
{
    TextList keys = {0};
    text_list_split(&keys,
                    "status summary system hostname node_name devices id index name serial parent "
                    "probes finished_at outcome reasons code message "
                    "acceptance verdict findings untested device probe",
                    " ");
    samples_list_keys(&keys);
    differences_list_keys(&keys);
    text_list_sort(&keys);
    return keys;
}

static json_t *parse(const char *text, size_t length, const TextList *keys, Error *error)
{
    AUTO_FREE char *skimmed = xreallocarray(NULL, length + 1, 1);
    json_t *json = json_loadb(skimmed, json_skim(text, length, keys, skimmed), 0, NULL);
    json_error_t cause; /* of the whole text, so that it has the right line */
    if (json || (json = json_loadb(text, length, 0, &cause)))
        return json;
    const char *first = text + strspn(text, " \t\r\n");
    if (first == text + length)
        TEXT_COPY(error->text, "it is empty");
    else if (memchr(text, '\0', MIN(length, 4)))
        TEXT_COPY(error->text, "it is UTF-16, or not text; save it as UTF-8");
    else if (*first != '{')
        TEXT_COPY(error->text, "it is not a JSON report; " HOW_TO_WRITE);
    else if ((size_t)cause.position >= length &&
             json_error_code(&cause) != json_error_end_of_input_expected)
        TEXT_FORMAT(error->text, "it is cut short, at line %d", cause.line);
    else
        TEXT_FORMAT(error->text, "it is damaged at line %d: %s", cause.line, cause.text);
    return NULL;
}

static json_t *load(const char *path, const TextList *keys, Error *error)
{
    AUTO_STRBUF StrBuf content = {0};
    const int r = file_read(path, MAX_REPORT_BYTES, &content);
    if (r == -EFBIG)
        TEXT_FORMAT(error->text, "it is over %s", format_size(MAX_REPORT_BYTES).text);
    else if (r == -EISDIR)
        TEXT_COPY(error->text, "it is a folder with no .json file in it");
    else if (r < 0)
        TEXT_COPY(error->text, strerror(-r));
    if (r < 0)
        return NULL;

    const size_t mark = text_starts_with(strbuf_text(&content), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    AUTO_JSON json_t *json =
        parse(strbuf_text(&content) + mark, content.length - mark, keys, error);
    if (json && !is_report(json))
        TEXT_COPY(error->text, "it is not a report of gpuwatchd; " HOW_TO_WRITE);
    else if (json_array_size(json_object_get(json, "devices")) > MAX_DEVICES)
        TEXT_FORMAT(error->text, "it lists over %d devices", MAX_DEVICES);
    else
        return json_incref(json);
    return NULL;
}

static const char *commonest_model(const Report *report)
{
    const char *model = report->owners->model;
    size_t most = 0;
    for (size_t i = 1; i < report->n_owners; i++) {
        size_t count = 0;
        for (size_t j = i; j < report->n_owners; j++)
            count += report->owners[j].model == report->owners[i].model;
        if (count > most)
            model = report->owners[i].model;
        most = MAX(most, count);
    }
    return model;
}

static void read_owners(Comparison *comparison, Report *report, const json_t *devices)
{
    const char *none = comparison_intern(comparison, "");
    report->owners = xcalloc(json_array_size(devices) + 1, sizeof *report->owners);
    report->owners[report->n_owners++] =
        (Owner){.report = report, .is_node = true, .id = none, .serial = none, .model = none};
    JSON_EACH (device, devices)
        report->owners[report->n_owners++] =
            (Owner){.report = report,
                    .is_instance = *json_get_text(device, "parent") != '\0',
                    .is_unmonitored = text_equal(json_get_text(device, "status"),
                                                 status_names[STATUS_UNMONITORED]),
                    .index = json_get_u32(device, "index"),
                    .id = comparison_intern(comparison, json_get_text(device, "id")),
                    .serial = comparison_intern(comparison, json_get_text(device, "serial")),
                    .model = comparison_intern(comparison, json_get_text(device, "name"))};
    report->owners->model = commonest_model(report);
}

static void note_finish(Report *report, json_t *results)
{
    const char *probe;
    json_t *result;
    json_object_foreach (results, probe, result) {
        uint64_t usec = 0;
        parse_time(json_get_text(result, "finished_at"), &usec);
        report->finished_usec = MAX(report->finished_usec, usec);
    }
}

static void read_report(Comparison *comparison, Report *report, json_t *json)
{
    const json_t *devices = json_object_get(json, "devices");
    report->is_compared = true;
    report->host = comparison_intern(comparison, report_node_name(json));
    /* The first release's reports have only their results' times. */
    parse_time(json_get_text(json_get_object(json, "acceptance"), "finished_at"),
               &report->finished_usec);
    read_owners(comparison, report, devices);
    for (size_t i = 0; i < report->n_owners; i++) {
        json_t *document = i ? json_array_get(devices, i - 1) : json;
        note_finish(report, json_get_object(document, "probes"));
        samples_read(comparison, &report->owners[i], document);
        differences_read(comparison, &report->owners[i], document);
    }
    own_verdict_read(comparison, report, json);
}

static void mark_repeat(Comparison *comparison, Report *report, const Report *kept)
{
    const bool was_rejected = report_verdict(report) == VERDICT_REJECT;
    report->is_repeat = true;
    report->is_compared = false;
    report->n_findings = 0;
    report_add_finding(comparison, report, NULL, VERDICT_INCOMPLETE, "repeated",
                       "%s is %s report of this host%s; %s was compared instead", report->file,
                       report->finished_usec < kept->finished_usec ? "an older" : "a second",
                       was_rejected ? ", and a no-go" : "", kept->file);
}

/* A node that was repaired and tested again is judged by its newest report. */
static void keep_newest_of_each_host(Comparison *comparison)
{
    AUTO_JSON json_t *newest = json_object();
    for (size_t i = 0; i < comparison->n_reports; i++) {
        const Report *report = comparison->reports[i];
        if (!json_object_get(newest, report->host) ||
            report->finished_usec >
                comparison->reports[json_get_u64(newest, report->host)]->finished_usec)
            json_put_u64(newest, report->host, i);
    }
    EACH_REPORT (report, comparison) {
        const Report *kept = comparison->reports[json_get_u64(newest, report->host)];
        if (report->is_compared && report != kept)
            mark_repeat(comparison, report, kept);
    }
}

/* Parsing is most of the work, and a shared file system is slow to open each file, so several
 * threads take the reports in turn. */
typedef struct Reading {
    Comparison *comparison; /* under the lock */
    pthread_mutex_t lock;
    const TextList *keys;
    atomic_size_t next;
} Reading;

static void *read_until_done(void *context)
{
    Reading *reading = context;
    Comparison *comparison = reading->comparison;
    for (size_t i; (i = reading->next++) < comparison->n_reports;) {
        Report *report = comparison->reports[i];
        Error error;
        AUTO_JSON json_t *json = load(report->file, reading->keys, &error);
        pthread_mutex_lock(&reading->lock);
        if (json)
            read_report(comparison, report, json);
        else
            report_add_finding(comparison, report, NULL, VERDICT_INCOMPLETE, "unreadable", "%s",
                               error.text);
        pthread_mutex_unlock(&reading->lock);
    }
    return NULL;
}

void reports_read(Comparison *comparison, const TextList *paths)
{
    /* With fast bins, what we keep of each report gets scattered among its freed JSON values, and
     * each later report is slower to parse. */
    mallopt(M_MXFAST, 0);
    for (size_t i = 0; i < paths->count; i++)
        comparison_add_report(comparison, paths->items[i]);
    AUTO_TEXT_LIST TextList keys = list_wanted_keys();
    Reading reading = {.comparison = comparison, .lock = PTHREAD_MUTEX_INITIALIZER, .keys = &keys};
    pthread_t threads[N_THREADS - 1];
    size_t started = 0;
    while (started < ARRAY_SIZE(threads) &&
           pthread_create(&threads[started], NULL, read_until_done, &reading) == 0)
        started++;
    read_until_done(&reading);
    while (started)
        pthread_join(threads[--started], NULL);
    keep_newest_of_each_host(comparison);
}

/* A file that cannot be read is taken for an expected host's if it is named HOST.json. */
static void name_unreadable(Comparison *comparison, const TextList *hosts)
{
    EACH_REPORT (report, comparison) {
        const char *name = basename(report->file), *ending = strrchr(name, '.');
        if (*report->host || !ending)
            continue;
        AUTO_FREE char *stem = xasprintf("%.*s", (int)(ending - name), name);
        if (text_list_contains(hosts, stem))
            report->host = comparison_intern(comparison, stem);
    }
}

void reports_expect(Comparison *comparison, const TextList *hosts)
{
    name_unreadable(comparison, hosts);
    AUTO_JSON json_t *present = json_object();
    EACH_REPORT (report, comparison) {
        /* Slurm knows a node by the first part of its name. */
        AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(report->host, "."), report->host);
        json_put_bool(present, report->host, true);
        json_put_bool(present, name, true);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        if (json_get_bool(present, hosts->items[i]))
            continue;
        Report *report = comparison_add_report(comparison, "");
        report->host = comparison_intern(comparison, hosts->items[i]);
        report_add_finding(comparison, report, NULL, VERDICT_INCOMPLETE, "no_report",
                           "it was expected, and has no report that can be read");
    }
}

bool report_file_is_comparison(const char *path)
{
    AUTO_JSON json_t *json = json_load_file(path, 0, NULL);
    return json_get_object(json, "hosts") && json_is_array(json_object_get(json, "nodes"));
}
