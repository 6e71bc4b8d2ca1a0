#include "worker/harness/compute_units.h"

#include "model/acceptance/coverage.h"
#include "worker/harness/sources.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define UNIT_UNKNOWN UINT32_MAX /* as in unit.cl */
#define NOT_ENTERED (UINT32_MAX - 1)
#define MAX_SM 4095 /* ids may have gaps, but not such wide ones */
#define LISTED_IN_EVIDENCE 8
#define LISTED_IN_WORDS 3
/* With this many work-groups for each unit, no scheduler leaves them all to one. */
#define CROWDED_GROUPS_PER_UNIT 2
/* The least that a wrong layout does is swap two of an instruction's 256 outputs, and some of those
 * are equal by chance. */
#define OUTPUTS_PER_SWAPPED 256

/* Part of an id. */
typedef struct Field {
    const char *name;
    uint32_t shift, mask;
} Field;

static const struct {
    const char *options, *plural;
    Field fields[4];
} kinds[N_UNIT_KINDS] = {
    [UNIT_NONE] = {"", "units", {{0}}},
    [UNIT_SMID] = {"-DUNIT_SMID", "SMs", {{"SM", 0, MAX_SM}}},
    [UNIT_GCN] = {"-DUNIT_GCN", "CUs", {{"SE", 13, 7}, {"SH", 12, 1}, {"CU", 8, 15}}},
    [UNIT_XCC] = {"-DUNIT_XCC",
                  "CUs",
                  {{"XCC", 24, 15}, {"SE", 13, 3}, {"SH", 12, 1}, {"CU", 8, 15}}},
    [UNIT_RDNA] = {"-DUNIT_RDNA", "WGPs", {{"SE", 18, 7}, {"SA", 16, 1}, {"WGP", 10, 15}}},
};

/* A register's number means something else in another generation, so none is guessed. */
UnitKind unit_kind_of(const char *arch)
{
    static const struct {
        const char *pattern;
        UnitKind kind;
    } families[] = {{"sm_*", UNIT_SMID},  {"gfx90?", UNIT_GCN},      {"gfx94[012]", UNIT_XCC},
                    {"gfx950", UNIT_XCC}, {"gfx1[01]??", UNIT_RDNA}, {"gfx120?", UNIT_RDNA}};
    AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(arch, ":"), arch);
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (fnmatch(families[i].pattern, name, 0) == 0)
            return families[i].kind;
    return UNIT_NONE;
}

const char *unit_options(UnitKind kind)
{
    return kinds[kind].options;
}

char *units_source(const char *kernel_source)
{
    return xasprintf("%s\n#line 1\n%s", kernel_source_unit, kernel_source);
}

void units_init(ComputeUnits *units, Session *session, UnitKind kind)
{
    *units = (ComputeUnits){.session = session, .kind = kind};
    if (kind == UNIT_NONE)
        units_give_up(units, "we know of none on this kind of device");
}

void units_clear(ComputeUnits *units)
{
    scratch_clear(&units->buffer);
    free(units->records);
    free(units->wrong_outputs);
    free(units->covered);
    *units = (ComputeUnits){0};
}

void units_give_up(ComputeUnits *units, const char *why)
{
    units->kind = UNIT_NONE;
    units->why_no_ids = why;
    units->n_covered = 0;
}

bool units_build(ComputeUnits *units, bool (*compile)(void *context), void *context)
{
    if (compile(context))
        return true;
    if (units->kind == UNIT_NONE || session_lacks_memory(units->session))
        return false;
    session_forget_error(units->session);
    units_give_up(units, "the kernel does not build or run with them");
    return compile(context);
}

bool units_prepare(ComputeUnits *units, size_t n_groups)
{
    const size_t bytes = n_groups * sizeof(UnitRecord);
    if (!scratch_reserve(&units->buffer, units->session, bytes))
        return false;
    units->records = xreallocarray(units->records, n_groups, sizeof(UnitRecord));
    units->wrong_outputs = xreallocarray(units->wrong_outputs, n_groups, sizeof(uint64_t));
    units->n_groups = n_groups;
    for (size_t group = 0; group < n_groups; group++)
        units->records[group] = (UnitRecord){NOT_ENTERED, UNIT_UNKNOWN};
    return units->why_no_ids ||
           session_write(units->session, units->buffer.memory, units->records, bytes);
}

static uint32_t unit_of(const ComputeUnits *units, size_t group)
{
    const UnitRecord record = units->records[group];
    return !units->why_no_ids && record.entered == record.left ? record.left : UNIT_UNKNOWN;
}

/* Where the id is among those covered, or where it belongs. */
static uint32_t place_of(const ComputeUnits *units, uint32_t id)
{
    uint32_t low = 0, high = units->n_covered;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (units->covered[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_possible(UnitKind kind, uint32_t id)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds[kind].fields); i++)
        id &= ~(kinds[kind].fields[i].mask << kinds[kind].fields[i].shift);
    return id == 0;
}

/* False if the device can have no such unit. */
static bool cover(ComputeUnits *units, uint32_t id)
{
    const uint32_t at = place_of(units, id);
    if (at < units->n_covered && units->covered[at] == id)
        return true;
    if (!is_possible(units->kind, id) || units->n_covered == units->session->limits.compute_units)
        return false;
    units->covered = xreallocarray(units->covered, units->n_covered + 1, sizeof id);
    memmove(&units->covered[at + 1], &units->covered[at], (units->n_covered++ - at) * sizeof id);
    units->covered[at] = id;
    return true;
}

bool units_collect(ComputeUnits *units)
{
    memset(units->wrong_outputs, 0, units->n_groups * sizeof *units->wrong_outputs);
    if (units->why_no_ids)
        return true;
    if (!session_read(units->session, units->buffer.memory, units->records,
                      units->n_groups * sizeof(UnitRecord)))
        return false;

    const uint64_t total = units->session->limits.compute_units;
    size_t placed = 0;
    for (size_t group = 0; group < units->n_groups; group++) {
        const uint32_t id = unit_of(units, group);
        placed += id != UNIT_UNKNOWN;
        if (id != UNIT_UNKNOWN && !cover(units, id))
            units_give_up(units, "those that were read do not fit the device");
    }
    if (units->why_no_ids)
        return true;
    units->is_inert = units->n_covered == 0 && units->records[0].entered == UNIT_UNKNOWN;
    if (units->is_inert)
        units_give_up(units, "this OpenCL compiler cannot read them");
    else if (units->n_covered == 0)
        units_give_up(units, "the kernel recorded none");
    else if (units->n_covered == 1 && total > 1 && placed >= CROWDED_GROUPS_PER_UNIT * total)
        units_give_up(units, "every work-group read the same one");
    return true;
}

void units_report(const ComputeUnits *units, json_t *values)
{
    json_put_u64(values, "units", units->session->limits.compute_units);
    json_put_nonzero(values, "units_covered", units->n_covered);
    json_put_text(values, "no_unit_ids", units->why_no_ids ? units->why_no_ids : "");
}

void units_report_pass(const ComputeUnits *units, Result *result)
{
    units_report(units, result->values);
    if (!units->n_covered)
        return;
    const uint32_t total = units->session->limits.compute_units;
    TEXT_FORMAT(result->message, "%s; %u of %u %s took part", result->message, units->n_covered,
                total, kinds[units->kind].plural);
    if (units->n_covered < total)
        coverage_note_gap(result, "%u of %u %s: they took no part; a larger size reaches them",
                          total - units->n_covered, total, kinds[units->kind].plural);
}

uint32_t units_count_among(const ComputeUnits *units, const bool *is_marked)
{
    AUTO_FREE bool *has_run = xcalloc(units->n_covered + 1, sizeof *has_run);
    for (size_t group = 0; group < units->n_groups; group++)
        has_run[place_of(units, unit_of(units, group))] |= is_marked[group];
    uint32_t count = 0;
    for (uint32_t i = 0; i < units->n_covered; i++)
        count += has_run[i];
    return count;
}

void units_blame(ComputeUnits *units, size_t group, uint64_t outputs)
{
    if (group < units->n_groups)
        units->wrong_outputs[group] += outputs;
}

/* A unit or a work-group that wrong outputs came from. */
typedef struct Source {
    uint32_t id;
    uint64_t outputs;
} Source;

/* Those with wrong outputs, the worst first. */
typedef struct Ranking {
    size_t count;
    uint64_t outputs;
    Source worst[LISTED_IN_EVIDENCE];
} Ranking;

static void rank(Ranking *ranking, Source source)
{
    if (!source.outputs)
        return;
    ranking->count++;
    ranking->outputs += source.outputs;
    Source *worst = ranking->worst;
    size_t at = LISTED_IN_EVIDENCE;
    while (at > 0 && worst[at - 1].outputs < source.outputs)
        at--;
    if (at == LISTED_IN_EVIDENCE)
        return;
    memmove(&worst[at + 1], &worst[at], (LISTED_IN_EVIDENCE - 1 - at) * sizeof *worst);
    worst[at] = source;
}

static Ranking rank_units(const ComputeUnits *units)
{
    AUTO_FREE uint64_t *outputs = xcalloc(units->n_covered + 1, sizeof *outputs);
    for (size_t group = 0; group < units->n_groups; group++)
        outputs[place_of(units, unit_of(units, group))] += units->wrong_outputs[group];
    Ranking ranking = {0};
    for (uint32_t i = 0; i < units->n_covered; i++)
        rank(&ranking, (Source){units->covered[i], outputs[i]});
    return ranking;
}

static Ranking rank_groups(const ComputeUnits *units)
{
    Ranking ranking = {0};
    for (size_t group = 0; group < units->n_groups; group++)
        rank(&ranking, (Source){(uint32_t)group, units->wrong_outputs[group]});
    return ranking;
}

/* Some groups may be spared, since an edge tile has few outputs. */
bool units_all_went_wrong(const ComputeUnits *units, size_t n_groups, uint64_t n_outputs)
{
    const Ranking groups = rank_groups(units);
    return 2 * groups.count > n_groups &&
           groups.outputs >= MAX(n_outputs / OUTPUTS_PER_SWAPPED, 2) &&
           (units->n_covered < 2 || rank_units(units).count > 1);
}

/* With UNIT_NONE, the id is a work-group's. */
static ShortText name_of(UnitKind kind, uint32_t id)
{
    ShortText name = {""};
    const Field *fields = kinds[kind].fields;
    for (size_t i = 0; i < ARRAY_SIZE(kinds[kind].fields) && fields[i].name; i++)
        TEXT_FORMAT(name.text, "%s %s %u", name.text, fields[i].name,
                    id >> fields[i].shift & fields[i].mask);
    if (kind == UNIT_NONE)
        TEXT_FORMAT(name.text, "work-group %u", id);
    return name;
}

static void describe(const Ranking *ranking, UnitKind kind, uint64_t total, char *out, size_t size)
{
    if (total == 1)
        text_format(out, size, "the wrong output");
    else if (ranking->outputs == total)
        text_format(out, size, "all %" PRIu64 " wrong outputs", total);
    else
        text_format(out, size, "%" PRIu64 " of the %" PRIu64 " wrong outputs", ranking->outputs,
                    total);
    if (ranking->count == 1) {
        text_format(out, size, "%s came from %s", out, name_of(kind, ranking->worst[0].id).text);
        return;
    }
    text_format(out, size, "%s came from %zu %s:", out, ranking->count,
                kind == UNIT_NONE ? "work-groups" : kinds[kind].plural);
    for (size_t i = 0; i < MIN(ranking->count, LISTED_IN_WORDS); i++)
        text_format(out, size, "%s%s %" PRIu64 " from %s", out, i ? "," : "",
                    ranking->worst[i].outputs, name_of(kind, ranking->worst[i].id).text);
    if (ranking->count > LISTED_IN_WORDS)
        text_format(out, size, "%s, ...", out);
}

static json_t *ranking_to_json(const Ranking *ranking, UnitKind kind)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(ranking->count, LISTED_IN_EVIDENCE); i++) {
        json_t *entry = json_object();
        json_put_u64(entry, "id", ranking->worst[i].id);
        if (kind != UNIT_NONE)
            json_put_text(entry, "name", name_of(kind, ranking->worst[i].id).text);
        json_put_u64(entry, "wrong_outputs", ranking->worst[i].outputs);
        json_array_append_new(list, entry);
    }
    return list;
}

void units_explain(const ComputeUnits *units, Result *result)
{
    const Ranking by_unit = rank_units(units);
    const Ranking by_group = rank_groups(units);
    if (!by_group.count)
        return;

    char words[MESSAGE_SIZE / 2];
    if (by_unit.count)
        describe(&by_unit, units->kind, by_group.outputs, words, sizeof words);
    else {
        describe(&by_group, UNIT_NONE, by_group.outputs, words, sizeof words);
        if (units->why_no_ids)
            TEXT_FORMAT(words, "%s (there are no unit ids, as %s)", words, units->why_no_ids);
        else
            TEXT_FORMAT(words, "%s, which never ran or moved between units", words);
    }
    TEXT_FORMAT(result->message, "%s; %s", result->message, words);

    json_t *evidence = result->evidence;
    json_put_text(evidence, "attribution", words);
    json_put(evidence, "units", ranking_to_json(&by_unit, units->kind));
    json_put(evidence, "wrong_units",
             units->why_no_ids ? NULL : json_integer((json_int_t)by_unit.count));
    json_put(evidence, "work_groups", ranking_to_json(&by_group, UNIT_NONE));
    json_put_u64(evidence, "wrong_work_groups", by_group.count);
    json_put_text(evidence, "no_unit_ids", units->why_no_ids ? units->why_no_ids : "");
}
