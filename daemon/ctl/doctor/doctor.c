/* doctor: why GPUs are missing or untested, from the host's files and from the daemon. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/device_file.h"
#include "ctl/common/output.h"
#include "ctl/doctor/checks.h"
#include "ctl/doctor/fabric.h"
#include "model/message.h"

#include <stdio.h>
#include <string.h>

static const Flag flags[] = {
    {"root", "FOLDER", "in a container, where the host's sys, proc and dev are mounted", true},
    {"libraries", "FOLDERS", "more folders to search, as in paths.libraries", true},
    {"no-daemon", NULL, "check only this machine's files, as before gpuwatchd --once", true},
    {0},
};

static const Example examples[] = {
    {"", "Find out why a GPU is missing or untested."},
    {"--no-daemon", "Check a machine before gpuwatchd is installed on it."},
    {0},
};

static void check_sources(Doctor *doctor, const json_t *system)
{
    doctor_add(doctor, FINDING_OK, "daemon", "gpuwatchd %s answers",
               json_get_text(system, "gpuwatchd_version"));
    JSON_EACH (source, json_object_get(system, "sources")) {
        const json_t *up = json_object_get(source, "up");
        const char *message = json_get_text(source, "message");
        doctor_add(doctor,
                   json_is_true(up)    ? FINDING_OK
                   : json_is_false(up) ? FINDING_PROBLEM
                                       : FINDING_NOTE,
                   "daemon", "%s: %s", json_get_text(source, "name"),
                   *message           ? message
                   : json_is_true(up) ? "it works"
                                      : "it has not answered yet");
        if (!json_is_true(up) || !text_equal(json_get_text(source, "name"), SOURCE_NVML))
            continue;
        doctor->may_lack_persistence = false;
        if (strstr(message, LISTING_NO_PERSISTENCE))
            doctor_note_persistence(doctor, "NVIDIA's " LISTING_NO_PERSISTENCE);
    }
}

/* Faults are for `status`. These say why a device is not being tested. */
static void check_reasons(Doctor *doctor, const char *owner, const json_t *reasons)
{
    JSON_EACH (reason, reasons) {
        const char *code = json_get_text(reason, "code"), *action = json_get_text(reason, "action");
        const bool is_absent = text_equal(code, reason_table[REASON_MISSING].code) ||
                               text_equal(code, reason_table[REASON_TOO_FEW_DEVICES].code);
        const bool is_problem =
            is_absent || text_equal(action, action_names[ACTION_CHECK_SOFTWARE]);
        if (is_problem || text_equal(action, action_names[ACTION_NONE]) ||
            text_equal(code, reason_table[REASON_UNCHECKED].code))
            doctor_add(doctor, is_problem ? FINDING_PROBLEM : FINDING_NOTE, "devices", "%s: %s: %s",
                       owner, code, json_get_text(reason, "message"));
    }
}

/* An unused setting is only a note: a file that a whole fleet shares may well name devices that
 * this node lacks. */
static void check_warnings(Doctor *doctor, const json_t *warnings)
{
    JSON_EACH (warning, warnings) {
        const char *code = json_get_text(warning, "code");
        doctor_add(doctor, text_equal(code, "setting_unused") ? FINDING_NOTE : FINDING_PROBLEM,
                   text_starts_with(code, "drain_")    ? "scheduler"
                   : text_starts_with(code, "notify_") ? "notify"
                                                       : "settings",
                   "%s: %s", code, json_get_text(warning, "message"));
    }
}

/* A probe passes if the formats, shapes or tilings that can run do, so those that cannot are easily
 * missed. An entry that passed has a message only if it went without an engine or a library. */
static void check_variants(Doctor *doctor, const char *owner, const json_t *entries,
                           const char *key)
{
    const char *last_cause = "";
    JSON_EACH (entry, entries) {
        const char *outcome = json_get_text(entry, "outcome"),
                   *cause = json_get_text(entry, "message");
        const bool is_unsupported = text_equal(outcome, "unsupported");
        if (!is_unsupported &&
            (!text_equal(outcome, "pass") || !*cause || text_equal(cause, last_cause)))
            continue;
        doctor_add(doctor, FINDING_NOTE, "devices", "%s: %s%s: %s", owner,
                   json_get_text(entry, key), is_unsupported ? " is unsupported" : "", cause);
        last_cause = cause;
    }
}

static void check_result(Doctor *doctor, const char *id, const char *probe, const json_t *result)
{
    AUTO_FREE char *owner = xasprintf("%s: %s", id, probe);
    const json_t *values = json_get_object(result, "values");
    if (text_equal(json_get_text(result, "outcome"), "unsupported"))
        doctor_add(doctor, FINDING_NOTE, "devices", "%s: %s", owner,
                   json_get_text(result, "message"));
    check_variants(doctor, owner, json_object_get(values, "formats"), "format");
    check_variants(doctor, owner, json_object_get(values, "shapes"), "shape");
    check_variants(doctor, owner, json_object_get(values, "tilings"), "tiling");
}

static json_t *check_device(Doctor *doctor, const json_t *device, bool is_local)
{
    static const char *const keys[] = {"index", "id", "pci", "name", "status"};
    const char *id = json_get_text(device, "id"), *pci = json_get_text(device, "pci"), *probe;
    check_reasons(doctor, id, json_object_get(device, "reasons"));
    json_t *result;
    json_object_foreach (json_get_object(device, "probes"), probe, result)
        check_result(doctor, id, probe, result);

    json_t *row = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        json_put_shared(row, keys[i], json_object_get(device, keys[i]));
    AUTO_FREE char *file = is_local && *pci ? device_file_find(doctor->root, pci) : xstrdup("");
    json_put_text(row, "file", file);
    return row;
}

/* Returns the rows of the index-to-id table. */
static json_t *check_daemon(Doctor *doctor, Client *client)
{
    AUTO_REPLY Reply reply = client_call(client, "GET", REPORT_PATH, NULL, CLIENT_TIMEOUT_USEC);
    json_t *rows = json_array();
    if (!reply_is_ok(&reply)) {
        doctor_add(doctor, FINDING_PROBLEM, "daemon", "%s", reply.error.text);
        return rows;
    }
    check_sources(doctor, json_get_object(reply.json, "system"));
    check_warnings(doctor, json_object_get(reply.json, "warnings"));
    check_reasons(doctor, "node", json_object_get(reply.json, "reasons"));
    JSON_EACH (device, json_object_get(reply.json, "devices"))
        json_array_append_new(rows, check_device(doctor, device, !client->url));
    doctor_check_vbios(doctor, json_object_get(reply.json, "devices"));
    doctor_check_counters(doctor, json_object_get(reply.json, "ports"));
    return rows;
}

static void print_diagnosis(const json_t *findings, const json_t *devices)
{
    Table table = {.columns = 3};
    JSON_EACH (finding, findings) {
        output_state(&table, json_get_text(finding, "result"));
        table_add(&table, "%s", json_get_text(finding, "area"));
        table_add(&table, "%s", json_get_text(finding, "message"));
    }
    output_table(&table, "");
    if (json_array_size(devices) == 0)
        return;

    putchar('\n');
    print_device_table(devices, "INDEX\tID\tPCI\tFILE\tNAME\tSTATUS",
                       TEXTS("id", "pci", "file", "name"));
}

static int run(Ctl *ctl)
{
    const bool asks_daemon = !ctl_option(ctl, "no_daemon");
    if (ctl->client.url && !asks_daemon)
        return ctl_misuse(ctl, "--url with --no-daemon leaves nothing to check; drop one of them");
    AUTO_TEXT_LIST TextList folders = {0};
    if (ctl_option(ctl, "libraries"))
        text_list_split(&folders, ctl_option(ctl, "libraries"), ",:");

    Doctor doctor = {ctl_option_or(ctl, "root", ""), .findings = json_array()};
    if (ctl->client.url)
        doctor_add(&doctor, FINDING_NOTE, "host",
                   "run this on the node, without --url, to check its files too");
    else
        doctor_check_host(&doctor, &folders);
    json_t *devices = asks_daemon ? check_daemon(&doctor, &ctl->client) : json_array();
    if (doctor.may_lack_persistence)
        doctor_note_persistence(
            &doctor, "nvidia-persistenced has no socket here, so persistence mode may be off");
    AUTO_JSON json_t *all = json_pack("{s:b, s:o, s:o}", "ok", !doctor.has_problem, "findings",
                                      doctor.findings, "devices", devices);
    if (!ctl_print_json(ctl, all))
        print_diagnosis(doctor.findings, devices);
    return doctor.has_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Subcommand command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "explain why GPUs are missing or untested, and map indices to ids",
    .flags = flags,
    .examples = examples,
    .run = run,
};
