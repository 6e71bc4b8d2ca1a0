#include "supervisor/cluster/placement.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "sysinfo/host.h"

#include <string.h>

#define DEFAULT_PORT 10448
/* Slurm's jobs may share a node, so each takes a port of its own, below the ephemeral ones. */
#define FIRST_SLURM_PORT 20000
#define N_SLURM_PORTS 9973
#define STEPS_A_JOB 16
#define ASK_SLURM_USEC (10 * USEC_PER_SEC)

typedef struct Variable {
    const char *name, *value;
} Variable;

/* The first that is set and not empty. Otherwise the first name, with the value "". */
static Variable first_of(const char *const *names)
{
    for (const char *const *name = names; *name; name++) {
        const char *value = getenv(*name);
        if (value && *value)
            return (Variable){*name, value};
    }
    return (Variable){names[0], ""};
}

static bool read_number(Variable variable, uint64_t min, uint64_t max, uint32_t *ret, Error *error)
{
    uint64_t number;
    if (!*variable.value)
        return FAIL(error,
                    "%s is not set; start one rank on each node with srun or an Indexed Job, or "
                    "set RANK, WORLD_SIZE and MASTER_ADDR",
                    variable.name);
    if (!parse_u64(variable.value, &number) || number < min || number > max)
        return FAIL(error, "%s must be a number from %s to %s, not \"%.80s\"", variable.name,
                    format_u64(min).text, format_u64(max).text, variable.value);
    *ret = (uint32_t)number;
    return true;
}

bool placement_first_host(const char *list, char *out, size_t size)
{
    AUTO_STRBUF StrBuf name = {0};
    for (const char *at = list; *at && *at != ','; at++) {
        const char *end = *at == '[' ? strchr(at, ']') : at;
        const size_t length = *at == '[' ? strspn(++at, "0123456789") : *at != ']';
        if (!end || !length)
            return false;
        strbuf_add_bytes(&name, at, length);
        at = end;
    }
    text_format(out, size, "%s", strbuf_text(&name));
    return name.length > 0 && name.length < size;
}

static bool read_master_host(Placement *placement, bool is_slurm, Error *error)
{
    const char *given = first_of(TEXTS("MASTER_ADDR")).value;
    const Variable nodes =
        first_of(TEXTS("SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"));
    Endpoint *master = &placement->master;
    if (*given) {
        const bool is_bare_ipv6 = strchr(given, ':') != strrchr(given, ':') && *given != '[';
        AUTO_FREE char *text = xasprintf(is_bare_ipv6 ? "[%s]:0" : "%s:0", given);
        return endpoint_parse(text, master) ||
               FAIL(error,
                    "MASTER_ADDR must be rank 0's host name or address, not \"%.80s\"; its port "
                    "goes in MASTER_PORT",
                    given);
    }
    if (!is_slurm || !*nodes.value)
        return FAIL(error, "MASTER_ADDR is not set; set it to rank 0's host name or address");
    placement->master_is_slurm_name = true;
    return placement_first_host(nodes.value, master->host, sizeof master->host) ||
           FAIL(error, "%s is no list of nodes: \"%.80s\"; set MASTER_ADDR", nodes.name,
                nodes.value);
}

static bool read_master_port(Placement *placement, bool is_slurm, Error *error)
{
    const Variable given = first_of(TEXTS("MASTER_PORT"));
    uint64_t job = 0, step = 0;
    parse_u64(first_of(TEXTS("SLURM_JOB_ID")).value, &job);
    parse_u64(first_of(TEXTS("SLURM_STEP_ID")).value, &step);
    uint32_t port = is_slurm
                        ? FIRST_SLURM_PORT + (uint32_t)((job * STEPS_A_JOB + step) % N_SLURM_PORTS)
                        : DEFAULT_PORT;
    if (*given.value && !read_number(given, 1, UINT16_MAX, &port, error))
        return false;
    TEXT_COPY(placement->master.port, format_u64(port).text);
    return true;
}

static bool read_token(Placement *placement, bool is_slurm, Error *error)
{
    const Variable token = first_of(TEXTS("GPUWATCH_JOB_TOKEN"));
    if (strlen(token.value) >= sizeof placement->token)
        return FAIL(error, "%s is over %zu bytes; shorten it", token.name,
                    sizeof placement->token - 1);
    placement->has_token = *token.value;
    memcpy(placement->token, token.value, strlen(token.value) + 1);
    if (is_slurm && !placement->has_token)
        TEXT_FORMAT(placement->token, "%s.%s", first_of(TEXTS("SLURM_JOB_ID")).value,
                    first_of(TEXTS("SLURM_STEP_ID")).value);
    return true;
}

bool placement_read(Placement *ret, Error *error)
{
    const Variable rank = first_of(TEXTS("RANK", "JOB_COMPLETION_INDEX", "SLURM_PROCID"));
    const bool is_slurm = text_starts_with(rank.name, "SLURM_");
    const Variable size =
        first_of(is_slurm ? TEXTS("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS") : TEXTS("WORLD_SIZE"));
    Placement placement = {0};
    host_node_name(placement.host, sizeof placement.host);
    if (!read_number(rank, 0, CLUSTER_MAX_RANKS - 1, &placement.rank, error) ||
        !read_number(size, 1, CLUSTER_MAX_RANKS, &placement.n_ranks, error))
        return false;
    if (placement.rank >= placement.n_ranks)
        return FAIL(error, "%s is %u, but %s is %u and ranks count from 0", rank.name,
                    placement.rank, size.name, placement.n_ranks);
    if (!read_master_host(&placement, is_slurm, error) ||
        !read_master_port(&placement, is_slurm, error) || !read_token(&placement, is_slurm, error))
        return false;
    *ret = placement;
    return true;
}

void placement_ask_slurm(Placement *placement)
{
    static const char field[] = "NodeAddr=";
    AUTO_FREE char *program = subprocess_find("scontrol", first_of(TEXTS("PATH")).value);
    AUTO_STRBUF StrBuf out = {0};
    Error error;
    placement->master_is_slurm_name = false;
    if (program &&
        !subprocess_run(TEXTS(program, "show", "node", placement->master.host),
                        (const char *const *)environ, clock_usec(CLOCK_MONOTONIC) + ASK_SLURM_USEC,
                        &out, NULL, &error))
        log_warning("%s", error.text);
    const char *found = strstr(strbuf_text(&out), field);
    if (found)
        text_clean(placement->master.host, sizeof placement->master.host, found + strlen(field),
                   strcspn(found + strlen(field), " \n"));
}
