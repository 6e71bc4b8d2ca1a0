/* jobs: what ran on the GPUs, and whose results to distrust. */
#include "ctl/command/commands.h"
#include "ctl/common/listing.h"

#include <stdio.h>

static const Flag flags[] = {
    {"verdict", "VERDICT", "only those that are suspect, passed, unchecked or running", false},
    {FLAG_DEVICES},
    {FLAG_SINCE},
    {FLAG_UNTIL},
    {FLAG_LIMIT},
    {0},
};

static const Example examples[] = {
    {"--verdict suspect", "List the jobs that a faulty GPU may have spoiled."},
    {"--since 03:12 --until 03:12 --devices 1", "See what ran on GPU 1 at 03:12."},
    {"slurm-4127", "Show one job, and why it has its verdict."},
    {0},
};

static const char *explain(const char *verdict)
{
    static const char *const meanings[][2] = {
        {"suspect",
         "A GPU of this job was found faulty before it next passed a check. Distrust the "
         "job's results."},
        {"passed",
         "Each of its GPUs passed a check before it and after it. That is no proof of its "
         "results."},
        {"unchecked", "One of its GPUs lacks a passed check before it or after it."},
        {"running", "It is still running, and none of its GPUs has been found faulty."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
        if (text_equal(meanings[i][0], verdict))
            return meanings[i][1];
    return "";
}

static void add_row(Table *table, const char *label, const char *text)
{
    if (!*text || text_equal(text, "-"))
        return;
    table_add(table, "%s", label);
    table_add(table, "%s", text);
}

static void print_job(const json_t *job)
{
    static const char *const keys[] = {"user", "namespace", "pod"};
    AUTO_FREE char *name = name_job(job);
    AUTO_TEXT_LIST TextList ids = json_to_texts(json_object_get(job, "devices"));
    say("%s: %s", name, json_get_text(job, "verdict"));
    say("  %s", explain(json_get_text(job, "verdict")));
    Table table = {.columns = 2};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        add_row(&table, keys[i], json_get_text(job, keys[i]));
    add_row(&table, "started", output_time(job, "started_at", TIME_WITH_ZONE).text);
    add_row(&table, "ended", output_time(job, "ended_at", TIME_WITH_ZONE).text);
    for (size_t i = 0; i < ids.count; i++)
        add_row(&table, "device", ids.items[i]);
    JSON_EACH (fault, json_object_get(job, "faults")) {
        table_add(&table, "fault");
        table_add(&table, "%s on %s, at %s", json_get_text(fault, "code"),
                  json_get_text(fault, "device"), output_time(fault, "at", TIME_WITH_ZONE).text);
    }
    output_table(&table, "  ");
}

static int run(Ctl *ctl)
{
    const char *name = ctl_operand(ctl, 0);
    if (name && json_object_set_new(ctl->parameters, "name", json_string(name)) != 0)
        return ctl_misuse(ctl, "the job's name is not UTF-8");
    AUTO_JSON json_t *answer = ctl_call(ctl, "GET", "/v1/jobs", ctl->parameters);
    if (!answer || ctl_print_json(ctl, answer))
        return ctl->failure;

    const json_t *jobs = json_object_get(answer, "jobs");
    AUTO_JSON json_t *devices = fetch_indices(ctl);
    print_title(ctl, "Jobs", !name);
    if (json_array_size(jobs) == 0 && (name || output_width()))
        say("%s", json_object_size(ctl->parameters) ? "No job matches." : "No job is on record.");
    else if (!name)
        print_jobs(jobs, devices, TIME_IN_TABLE, "");
    JSON_EACH (job, name ? jobs : NULL) {
        fputs(job_at ? "\n" : "", stdout);
        print_job(job);
    }
    note_default_limit(ctl, jobs);
    if (!name || json_array_size(jobs) == 0)
        note_dropped_jobs(answer);
    return EXIT_SUCCESS;
}

const Subcommand command_jobs = {
    .name = "jobs",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "list the jobs that used the GPUs, newest first, and which are suspect",
    .flags = flags,
    .examples = examples,
    .run = run,
};
