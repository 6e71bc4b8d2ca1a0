#include "supervisor/once/output.h"

#include "api/render/report.h"
#include "base/table.h"
#include "core/admission/preflight.h"
#include "report/node_report.h"
#include "sysinfo/host.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define HOST_NAME_SIZE 256

static char *path_for(const char *pattern)
{
    char name[HOST_NAME_SIZE];
    host_node_name(name, sizeof name);
    return output_path_for(pattern, name);
}

bool once_output_check(const Options *options, Error *error)
{
    for (size_t i = 0; i < options->outputs.count; i++) {
        AUTO_FREE char *path = path_for(options->outputs.items[i]);
        if (!output_check(path, error))
            return false;
    }
    return true;
}

static bool save(const Options *options, const json_t *report)
{
    bool saved = true;
    for (size_t i = 0; i < options->outputs.count; i++) {
        AUTO_FREE char *path = path_for(options->outputs.items[i]);
        Error error;
        if (!node_report_save(report, path, &error)) {
            log_error("%s", error.text);
            saved = false;
        }
    }
    return saved;
}

static json_t *describe_host(const Settings *settings)
{
    char name[HOST_NAME_SIZE];
    host_node_name(name, sizeof name);
    json_t *host = host_describe(settings->sysfs, settings->procfs);
    json_put_text(host, "node_name", name);
    return host;
}

static Admission pick(const Options *options, const Node *node, Instant now)
{
    const Preflight preflight = {.count = (uint32_t)options->count,
                                 .max_age_usec = MAX_DURATION_USEC,
                                 .asked_usec = now.boot_usec,
                                 .min_free_bytes = options->min_free_bytes,
                                 .strict = node->policy->is_strict};
    Admission admission = preflight_judge(node, &preflight, now);
    /* With a count, a pre-flight would overlook that some selector matched nothing. */
    if (reason_stands(node->self, REASON_NO_DEVICES) &&
        (admission.decision == DECISION_GO || admission.n_candidates < preflight.count))
        admission_withhold(&admission, reason_table[REASON_NO_DEVICES].code, "this node");
    return admission;
}

/* Nobody sees the report, so the log has to say why a device was left out. */
static void log_rejections(const Node *node, const Admission *admission)
{
    EACH_REASON (reason, node->self)
        log_warning("%s: %s", reason_table[reason.code].code, reason.message);
    for (size_t i = 0; i < admission->n_candidates; i++) {
        const Candidate *each = &admission->candidates[i];
        const Component *device = &each->device->base;
        if (each->fit == FIT_OK)
            continue;
        const bool has_reason = !*each->detail && reason_worst(device) < N_REASONS;
        const Reason reason =
            has_reason ? reason_describe(device, reason_worst(device)) : (Reason){0};
        log_warning("%s: %s: %s", device->id, each->code,
                    has_reason ? reason.message : each->detail);
    }
    if (admission->decision != DECISION_GO)
        log_error("%s", admission->summary);
    else if (node->cpu_fallback)
        log_warning("%s", admission->summary);
}

static void add_selection(const Admission *admission, json_t *json, StrBuf *text)
{
    AUTO_FREE char *ids = admission_list_for_runtime(admission);
    json_put_text(json, "verdict", decision_names[admission->decision]);
    json_put_text(json, "code", admission->code);
    json_put(json, "selected", json_from_texts(&admission->selected.ids));
    strbuf_printf(text, "\n%s\n%s%s", admission->summary, ids, *ids ? "\n" : "");
}

static bool print(const char *text)
{
    const bool printed = fputs(text, stdout) >= 0 && fflush(stdout) == 0;
    if (!printed)
        log_error("cannot print the report: %s", strerror(errno));
    return printed;
}

static bool print_ids(const Node *node, const Admission *admission)
{
    log_rejections(node, admission);
    AUTO_FREE char *ids = admission_list_for_runtime(admission);
    AUTO_FREE char *line = xasprintf("%s\n", ids);
    return admission->decision != DECISION_GO || print(line);
}

int once_output(const Options *options, const Node *node, Instant now)
{
    AUTO_JSON json_t *host = describe_host(&options->settings);
    AUTO_ACCEPTANCE Acceptance acceptance = acceptance_of_once(node);
    AUTO_JSON json_t *json = report_to_json(&acceptance, host, now);
    AUTO_STRBUF StrBuf text = {0};
    node_report_write_text(json, terminal_width(STDOUT_FILENO), &text);
    AUTO_ADMISSION Admission admission = options->picks ? pick(options, node, now) : (Admission){0};
    if (options->picks)
        add_selection(&admission, json, &text);
    if (options->json) {
        strbuf_clear(&text);
        node_report_write(json, OUTPUT_JSON, &text);
    }

    const bool printed = options->ids ? print_ids(node, &admission) : print(strbuf_text(&text));
    const bool saved = save(options, json);
    const Decision decision = options->picks ? admission.decision : acceptance.decision;
    return (int)((printed && saved) || decision == DECISION_NO_GO ? decision
                                                                  : DECISION_CANNOT_TELL);
}
