/* fleet: the health of many nodes, worst first, with like nodes folded into ranges. */
#include "ctl/client/host_list.h"
#include "ctl/command/commands.h"
#include "ctl/common/output.h"
#include "ctl/fleet/poll.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_TIMEOUT_USEC (5 * USEC_PER_SEC)
#define MAX_HOSTS_COLUMNS 32
#define MAX_HOSTS_BYTES_IN_ROW 640 /* with its spaces, a table's cell holds it whole */

static const Flag flags[] = {
    {"timeout", "DURATION", "how long each node may take; default 5s", true},
    {"port", "PORT", "for the hosts that name none; default 10447", true},
    {"https", NULL, "the daemons serve TLS; --ca-file implies it", true},
    {"list", "STATUSES", "print only the host list of the nodes with these statuses", true},
    {0},
};

static const Example examples[] = {
    {"'gpu[001-256],node7:10500'", "Show every node's status, worst first."},
    {"@hosts.txt --list unhealthy,unreachable", "Print the nodes that need attention."},
    {0},
};

typedef struct Fleet {
    TextList hosts;
    Answer *answers;
} Fleet;

static size_t count_status(const Fleet *fleet, FleetStatus status)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet->hosts.count; i++)
        count += fleet->answers[i].status == status;
    return count;
}

/* The caller frees it. */
static char *make_headline(const Fleet *fleet)
{
    StrBuf text = {0};
    strbuf_printf(&text, "%zu node%s", fleet->hosts.count, fleet->hosts.count == 1 ? "" : "s");
    const char *separator = ": ";
    for (FleetStatus status = 0; status < N_FLEET_STATUSES; status++)
        if (count_status(fleet, status)) {
            strbuf_printf(&text, "%s%zu %s", separator, count_status(fleet, status),
                          fleet_status_names[status]);
            separator = ", ";
        }
    return strbuf_take(&text);
}

static json_t *fleet_to_json(const Fleet *fleet)
{
    json_t *nodes = json_array();
    for (FleetStatus status = 0; status < N_FLEET_STATUSES; status++)
        for (size_t i = 0; i < fleet->hosts.count; i++)
            if (fleet->answers[i].status == status)
                json_array_append_new(nodes,
                                      json_pack("{s:s, s:s, s:s}", "host", fleet->hosts.items[i],
                                                "status", fleet_status_names[status], "summary",
                                                fleet->answers[i].summary));
    AUTO_FREE char *headline = make_headline(fleet);
    return json_pack("{s:s, s:o}", "summary", headline, "nodes", nodes);
}

/* On a terminal a long list gets spaces to wrap at. fleet reads it with them too. */
static void add_hosts(Table *table, const char *list)
{
    AUTO_STRBUF StrBuf text = {0};
    const bool may_wrap = output_width() && strlen(list) > MAX_HOSTS_COLUMNS;
    for (const char *c = list; *c; c++)
        strbuf_printf(&text, "%c%s", *c, may_wrap && *c == ',' ? " " : "");
    table_add(table, "%s", strbuf_text(&text));
}

static size_t position_at(const json_t *positions, size_t at)
{
    return (size_t)json_integer_value(json_array_get(positions, at));
}

/* Adds as many of the nodes from `first` on as fit one row, and returns how many that is. */
static size_t add_row(Table *table, const Fleet *fleet, const json_t *positions, size_t first)
{
    const Answer *answer = &fleet->answers[position_at(positions, first)];
    for (size_t count = json_array_size(positions) - first;; count = DIV_ROUND_UP(count, 2)) {
        AUTO_TEXT_LIST TextList hosts = {0};
        bool are_equal = true;
        for (size_t i = first; i < first + count; i++) {
            const size_t position = position_at(positions, i);
            text_list_add(&hosts, fleet->hosts.items[position]);
            are_equal &= text_equal(fleet->answers[position].summary, answer->summary);
        }
        AUTO_FREE char *folded = host_list_fold(&hosts, FOLD_FOR_PEOPLE);
        if (strlen(folded) > MAX_HOSTS_BYTES_IN_ROW)
            continue;
        output_state(table, fleet_status_names[answer->status]);
        table_add(table, "%zu", count);
        add_hosts(table, folded);
        table_add(table, "%s", are_equal ? answer->summary : answer->gist);
        return count;
    }
}

static void print_table(const Fleet *fleet)
{
    Table table = table_new("STATUS\tNODES\tHOSTS\tSUMMARY");
    for (FleetStatus status = 0; status < N_FLEET_STATUSES; status++) {
        AUTO_JSON json_t *positions_by_gist = json_object();
        for (size_t i = 0; i < fleet->hosts.count; i++)
            if (fleet->answers[i].status == status)
                json_append_to(positions_by_gist, fleet->answers[i].gist,
                               json_integer((json_int_t)i));
        const char *gist;
        json_t *positions;
        json_object_foreach (positions_by_gist, gist, positions)
            for (size_t done = 0; done < json_array_size(positions);)
                done += add_row(&table, fleet, positions, done);
    }
    output_table(&table, "");
    AUTO_FREE char *headline = make_headline(fleet);
    say("\n%s", headline);
}

static void print_list(const Fleet *fleet, const bool is_listed[N_FLEET_STATUSES])
{
    AUTO_TEXT_LIST TextList hosts = {0};
    for (size_t i = 0; i < fleet->hosts.count; i++)
        if (is_listed[fleet->answers[i].status])
            text_list_add(&hosts, fleet->hosts.items[i]);
    AUTO_FREE char *folded = host_list_fold(&hosts, FOLD_FOR_SLURM);
    printf("%s%s", folded, *folded ? "\n" : "");
}

static bool read_statuses(Ctl *ctl, bool is_listed[N_FLEET_STATUSES])
{
    AUTO_TEXT_LIST TextList names = {0};
    if (ctl_option(ctl, "list"))
        text_list_split(&names, ctl_option(ctl, "list"), ",");
    for (size_t i = 0; i < names.count; i++) {
        const int status = NAME_LOOKUP(fleet_status_names, names.items[i]);
        if (status < 0)
            return !ctl_misuse(ctl, "--list takes unhealthy, unreachable, unknown, degraded or "
                                    "healthy, with commas between");
        is_listed[status] = true;
    }
    return !(names.count && ctl->json) || !ctl_misuse(ctl, "give --list or --json, not both");
}

static bool read_poll(Ctl *ctl, Poll *ret)
{
    const char *ca_file = ctl_option(ctl, "ca_file");
    uint64_t port;
    if (ctl_option(ctl, "url") || ctl_option(ctl, "socket"))
        return !ctl_misuse(ctl, "fleet asks the hosts that it is given, with no token; leave out "
                                "--url and --socket");
    if (!parse_u64(ctl_option_or(ctl, "port", DEFAULT_PORT), &port) || port < 1 ||
        port > UINT16_MAX)
        return !ctl_misuse(ctl, "--port takes a number from 1 to %d", UINT16_MAX);
    if (ca_file && access(ca_file, R_OK) < 0)
        return !ctl_misuse(ctl, "cannot read --ca-file %.200s: %s", ca_file, strerror(errno));
    *ret = (Poll){.scheme = ca_file || ctl_option(ctl, "https") ? "https" : "http",
                  .port = (uint16_t)port,
                  .ca_file = ca_file,
                  .timeout_usec = DEFAULT_TIMEOUT_USEC};
    return ctl_duration(ctl, "timeout", ctl_option(ctl, "timeout"), 10 * USEC_PER_MSEC,
                        10 * USEC_PER_MINUTE, &ret->timeout_usec);
}

static int run(Ctl *ctl)
{
    Poll poll;
    bool is_listed[N_FLEET_STATUSES] = {0};
    if (!read_poll(ctl, &poll) || !read_statuses(ctl, is_listed))
        return ctl->failure;
    AUTO_TEXT_LIST TextList hosts = {0};
    Error error;
    if (!host_list_expand(&ctl->operands, &hosts, &error))
        return ctl_misuse(ctl, "%s", error.text);

    const Fleet fleet = {hosts, poll_hosts(&poll, &hosts)};
    AUTO_JSON json_t *json = fleet_to_json(&fleet);
    if (ctl_option(ctl, "list"))
        print_list(&fleet, is_listed);
    else if (!ctl_print_json(ctl, json))
        print_table(&fleet);
    const bool cannot_tell =
        count_status(&fleet, FLEET_UNREACHABLE) || count_status(&fleet, FLEET_UNKNOWN);
    const Decision decision = count_status(&fleet, FLEET_UNHEALTHY) ? DECISION_NO_GO
                              : cannot_tell                         ? DECISION_CANNOT_TELL
                                                                    : DECISION_GO;
    answers_free(fleet.answers, hosts.count);
    return (int)decision;
}

const Subcommand command_fleet = {
    .name = "fleet",
    .operands = "HOSTS...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "show the health of many nodes, given as a Slurm host list or @FILE",
    .flags = flags,
    .examples = examples,
    .run = run,
};
