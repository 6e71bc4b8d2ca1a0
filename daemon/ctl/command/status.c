/* status: what is wrong, worst first, and what to do about it. */
#include "ctl/command/commands.h"
#include "ctl/common/detail.h"
#include "ctl/common/listing.h"

#include <stdio.h>

static const Example examples[] = {
    {"", "See whether this node's GPUs are healthy."},
    {"--url node7", "Ask another node."},
    {0},
};

static bool has_reason(const json_t *device, ReasonCode code)
{
    bool found = false;
    JSON_EACH (reason, json_object_get(device, "reasons"))
        found |= text_equal(json_get_text(reason, "code"), reason_table[code].code);
    return found;
}

static void add_check(Table *table, const json_t *result)
{
    if (result)
        table_add(table, "%s, %s ago", json_get_text(result, "outcome"),
                  output_seconds(result, "age_seconds").text);
    else
        table_add(table, "-");
}

static void add_speed(Table *table, const json_t *values)
{
    const double ratio = json_get_real(values, "baseline_ratio");
    const ShortText speed = output_amount(values, "gflops", "GFLOP/s");
    if (ratio > 0)
        table_add(table, "%s (%.0f%%)", speed.text, 100 * ratio);
    else
        table_add(table, "%s", speed.text);
}

static void print_table(const json_t *devices)
{
    Table table = table_new("INDEX\tID\tSTATUS\tACTIVITY\tCORRECTNESS\tSPEED\tTEMP\tREASON");
    table_may_omit(&table, "ID");
    table_may_omit(&table, "REASON"); /* each is given in full below */
    JSON_EACH (device, devices) {
        const json_t *probes = json_get_object(device, "probes");
        /* What was last known of a card that is gone must not pass for the present. */
        const bool is_gone = has_reason(device, REASON_MISSING);
        const json_t *speed = is_gone ? NULL : json_get_object(probes, "throughput");
        const json_t *sensors = is_gone ? NULL : json_get_object(device, "telemetry");
        table_add(&table, "%u", json_get_u32(device, "index"));
        table_add(&table, "%s", json_get_text(device, "id"));
        output_state(&table, json_get_text(device, "status"));
        table_add(&table, "%s", is_gone ? "missing" : json_get_text(device, "activity"));
        add_check(&table, json_get_object(probes, "correctness"));
        add_speed(&table, json_get_object(speed, "values"));
        table_add(&table, "%s", output_amount(sensors, "temperature_celsius", "C").text);
        table_add(&table, "%s",
                  text_or_dash(json_array_get(json_object_get(device, "reasons"), 0), "code"));
    }
    putchar('\n');
    output_table(&table, "");
}

/* The caller frees it. */
static char *name_jobs(const json_t *jobs)
{
    StrBuf names = {0};
    JSON_EACH (job, jobs) {
        AUTO_FREE char *name = name_job(job);
        const char *user = json_get_text(job, "user");
        strbuf_printf(&names, "%s%s%s%s%s", job_at ? ", " : "", name, *user ? " (" : "", user,
                      *user ? ")" : "");
    }
    return strbuf_take(&names);
}

static void print_users(const json_t *devices)
{
    Table table = {.columns = 2};
    JSON_EACH (device, devices) {
        if (!text_equal(json_get_text(device, "activity"), "busy"))
            continue;
        if (table.n_cells == 0) {
            putchar('\n');
            table = table_new("INDEX\tIN USE BY");
        }
        AUTO_FREE char *names = name_jobs(json_object_get(device, "jobs"));
        table_add(&table, "%u", json_get_u32(device, "index"));
        table_add(&table, "%s", *names ? names : text_or_dash(device, "used_by"));
    }
    output_table(&table, "");
}

/* `selector` is " 3" for a device, and "" for the node. */
static void print_next_step(const json_t *reason, const char *selector)
{
    const char *code = json_get_text(reason, "code");
    const Action action = action_from_name(json_get_text(reason, "action"));
    const char *flag = *selector ? " --devices" : "";
    /* The node has these only from its ports, and the usual steps are for a GPU. */
    if (!*selector && text_starts_with(code, "link_"))
        say("  next: gpuwatchctl ports");
    else if (action == ACTION_REPLACE) {
        say("  next: replace the card. Drain the node, and write the vendor's ticket:");
        say_command("    ", "gpuwatchctl report%s", selector);
        say("  if the fault is still listed after the repair:");
        say_command("    ", "gpuwatchctl clear%s", selector);
    } else if (action == ACTION_RESET) {
        say("  next: once no job is running, reset the GPU between these two:");
        say_command("    ", "gpuwatchctl pause%s%s", flag, selector);
        say_command("    ", "gpuwatchctl resume%s%s", flag, selector);
    } else if (action == ACTION_REBOOT)
        say("  next: drain the node and reboot it");
    else if (action == ACTION_CHECK_SOFTWARE)
        say("  next: check the software: gpuwatchctl doctor");
    else if (action == ACTION_WATCH)
        say("  next: keep an eye on it: gpuwatchctl history%s", selector);
}

static void print_suspect_jobs(const json_t *device, const char *selector)
{
    const json_t *jobs = json_object_get(device, "suspect_jobs");
    const size_t listed = json_array_size(jobs), all = json_get_u32(device, "suspect_job_count");
    AUTO_FREE char *names = name_jobs(jobs);
    if (all > listed)
        say("  suspect jobs: %s, and %zu more", names, all - listed);
    else if (listed)
        say("  suspect jobs: %s", names);
    if (listed)
        say_command("    ", "gpuwatchctl jobs --verdict suspect --devices%s", selector);
}

/* Reasons come worst first. Steps that would compete with those of a worse one are left out. */
static void print_problems(const char *name, const json_t *owner, const char *selector)
{
    const bool is_condemned =
        has_reason(owner, REASON_WRONG_RESULT) || has_reason(owner, REASON_REPLACE_REQUIRED);
    bool needs_repair = false;
    JSON_EACH (reason, json_object_get(owner, "reasons")) {
        const Action action = action_from_name(json_get_text(reason, "action"));
        print_owners_reason(name, reason);
        if (reason_at == 0)
            print_suspect_jobs(owner, selector);
        if (reason_at == 0 || !(is_condemned || (needs_repair && action == ACTION_WATCH)))
            print_next_step(reason, selector);
        needs_repair |= *selector && action >= ACTION_RESET;
    }
}

static void print_status(const json_t *health)
{
    const json_t *listed = json_object_get(health, "devices");
    AUTO_JSON json_t *devices = output_worst_first(listed);
    Table headline = {.columns = 2};
    output_state(&headline, json_get_text(health, "status"));
    table_add(&headline, "%s: %s", text_or_dash(health, "hostname"),
              json_get_text(health, "summary"));
    output_table(&headline, "");
    if (json_array_size(devices))
        print_table(devices);

    AUTO_JSON json_t *holds = json_array();
    json_array_extend(holds, json_object_get(health, "pauses"));
    json_array_extend(holds, json_object_get(health, "holds"));
    if (json_array_size(holds)) {
        putchar('\n');
        print_holds(holds, listed);
    }
    print_users(listed);
    print_problems("node", health, "");
    JSON_EACH (device, devices) {
        AUTO_FREE char *selector = xasprintf(" %u", json_get_u32(device, "index"));
        AUTO_FREE char *name = xasprintf("%s (index%s)", json_get_text(device, "id"), selector);
        print_problems(name, device, selector);
    }
    JSON_EACH (warning, json_object_get(health, "warnings")) {
        say("\nwarning: %s", json_get_text(warning, "code"));
        say("  %s", json_get_text(warning, "message"));
    }
}

static int run(Ctl *ctl)
{
    static const char *const paths[] = {"/v1/health", "/v1/devices", "/v1/holds", "/v1/pause"};
    AUTO_JSON json_t *system = ctl_call(ctl, "GET", "/v1/system", NULL);
    AUTO_JSON json_t *all = json_pack("{s:O?}", "hostname", json_object_get(system, "hostname"));
    for (size_t i = 0; !ctl->failure && i < ARRAY_SIZE(paths); i++) {
        AUTO_JSON json_t *part = ctl_call(ctl, "GET", paths[i], NULL);
        json_object_update(all, part);
    }
    if (!ctl->failure && !ctl_print_json(ctl, all))
        print_status(all);
    return ctl->failure;
}

const Subcommand command_status = {
    .name = "status",
    .operands = "",
    .summary = "show each device's health, worst first, and what to do next",
    .examples = examples,
    .run = run,
};
