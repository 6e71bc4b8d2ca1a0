#include "ctl/common/listing.h"

#include "base/log.h"
#include "model/history/job_change.h"

#include <stdio.h>
#include <time.h>

#define DEFAULT_LIMIT 100

void print_title(Ctl *ctl, const char *subject, bool has_times)
{
    if (!output_width())
        return;
    AUTO_REPLY Reply system = client_get(&ctl->client, "/v1/system");
    const char *host = json_get_text(system.json, "hostname");
    const time_t now = time(NULL);
    struct tm local;
    localtime_r(&now, &local);
    say("%s on %s%s%s", subject, *host ? host : "this node", has_times ? "; times are in " : "",
        has_times ? local.tm_zone : "");
    putchar('\n');
}

json_t *fetch_indices(Ctl *ctl)
{
    if (!output_width())
        return NULL;
    AUTO_REPLY Reply reply = client_get(&ctl->client, "/v1/devices");
    return json_incref(json_object_get(reply.json, "devices"));
}

/* -1 if it is not among them. */
static int64_t index_of(const char *id, const json_t *devices)
{
    JSON_EACH (device, devices)
        if (text_equal(json_get_text(device, "id"), id))
            return json_get_u32(device, "index");
    return -1;
}

char *name_device(const char *id, const json_t *devices)
{
    const int64_t index = index_of(id, devices);
    return xstrdup(index < 0 ? id : format_u64((uint64_t)index).text);
}

static void add_devices(Table *table, const json_t *owner, const json_t *devices)
{
    AUTO_TEXT_LIST TextList names = json_to_texts(json_object_get(owner, "devices"));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *id = names.items[i];
        names.items[i] = name_device(id, devices);
    }
    AUTO_FREE char *list = text_list_join(&names, ",");
    table_add(table, "%s", json_get_bool(owner, "whole_node") ? "all" : list);
}

void note_default_limit(const Ctl *ctl, const json_t *rows)
{
    if (json_array_size(rows) == DEFAULT_LIMIT && !json_object_get(ctl->parameters, "limit")) {
        fflush(stdout);
        log_info("these are the newest %d; for older ones, give --until or --limit", DEFAULT_LIMIT);
    }
}

void note_dropped_jobs(const json_t *answer)
{
    const uint64_t count = json_get_u64(answer, "dropped_suspect_jobs");
    if (!count)
        return;
    fflush(stdout);
    log_info(
        "%s suspect jobs that were started on a GPU known to be faulty are no longer on record; "
        "raise history.max_size to keep more",
        format_u64(count).text);
}

void print_holds(const json_t *holds, const json_t *devices)
{
    Table table = table_new("HOLD\tDEVICES\tAGE\tENDS IN\tREASON");
    JSON_EACH (hold, holds) {
        const char *name = json_get_text(hold, "name");
        table_add(&table, "%s", *name ? name : "(pause)");
        add_devices(&table, hold, devices);
        table_add(&table, "%s", output_since(hold, "since").text);
        table_add(&table, "%s", output_seconds(hold, "expires_in_seconds").text);
        table_add(&table, "%s", text_or_dash(hold, "reason"));
    }
    output_table(&table, "");
}

void print_events(const json_t *events, const json_t *devices, bool with_heading)
{
    Table table = with_heading ? table_new("TIME\tDEVICE\tSOURCE\tCODE\tCLASS\tMESSAGE")
                               : (Table){.columns = 6};
    for (size_t i = json_array_size(events); i-- > 0;) {
        const json_t *event = json_array_get(events, i);
        const char *message = json_get_text(event, "message"),
                   *class = json_get_text(event, "class");
        AUTO_FREE char *device = name_device(json_get_text(event, "device"), devices);
        table_add(&table, "%s", output_time(event, "at", TIME_IN_TABLE).text);
        table_add(&table, "%s", *device ? device : "node");
        table_add(&table, "%s", json_get_text(event, "source"));
        table_add(&table, "%s", json_get_text(event, "code"));
        output_state(&table, class);
        table_add(&table, "%s", output_width() && text_equal(message, class) ? "" : message);
    }
    output_table(&table, "");
}

char *name_job(const json_t *job)
{
    const char *name = json_get_text(job, "name"), *namespace = json_get_text(job, "namespace");
    if (*name)
        return xasprintf("%s%s%s", namespace, *namespace ? "/" : "", name);
    return json_get_u32(job, "pid") ? xasprintf(PROCESS_JOB_PREFIX "%u", json_get_u32(job, "pid"))
                                    : xstrdup(UNSEEN_JOB_NAME);
}

static void add_end(Table *table, const json_t *job, TimeStyle style)
{
    uint64_t start_usec, end_usec;
    if (!parse_time(json_get_text(job, "started_at"), &start_usec) ||
        !parse_time(json_get_text(job, "ended_at"), &end_usec))
        table_add(table, "%s", style == TIME_IN_TABLE && !output_width() ? "-" : "not yet");
    else if (output_width())
        table_add(table, "after %s", format_duration(end_usec - MIN(start_usec, end_usec)).text);
    else
        table_add(table, "%s", output_time(job, "ended_at", style).text);
}

static void add_faults(Table *table, const json_t *job, const json_t *devices)
{
    AUTO_STRBUF StrBuf text = {0};
    JSON_EACH (fault, json_object_get(job, "faults")) {
        AUTO_FREE char *device = name_device(json_get_text(fault, "device"), devices);
        strbuf_printf(&text, "%s%s on device %s", text.length ? ", " : "",
                      json_get_text(fault, "code"), device);
    }
    table_add(table, "%s", text.length ? strbuf_text(&text) : "-");
}

void print_jobs(const json_t *jobs, const json_t *devices, TimeStyle style, const char *indent)
{
    Table table = table_new("JOB\tVERDICT\tUSER\tDEVICES\tSTARTED\tENDED\tFAULT");
    table_may_omit(&table, "FAULT");
    table_may_omit(&table, "ENDED");
    JSON_EACH (job, jobs) {
        AUTO_FREE char *name = name_job(job);
        table_add(&table, "%s", name);
        output_state(&table, json_get_text(job, "verdict"));
        table_add(&table, "%s", text_or_dash(job, "user"));
        add_devices(&table, job, devices);
        table_add(&table, "%s", output_time(job, "started_at", style).text);
        add_end(&table, job, style);
        add_faults(&table, job, devices);
    }
    output_table(&table, indent);
}
