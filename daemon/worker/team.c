#include "worker/team.h"

#include "base/strbuf.h"

bool team_add(Team *team, const char *json, Roots roots, const Job *job)
{
    AUTO_JSON json_t *parsed = json_loads(json, 0, NULL);
    Member described = {0};
    if (!facts_from_json(parsed, &described.facts))
        return false;
    if (team->count == TEAM_MAX_DEVICES)
        return true;
    TEXT_COPY(described.id, json_get_text(parsed, "id"));
    Member *member = team->members[team->count++] = xmemdup(&described, 1, sizeof described);
    member->sensors = job->blind ? NULL : sensors_new(roots, &member->facts, job->discount_load);
    return true;
}

static void keep_only(Team *team, const bool *is_kept)
{
    size_t kept = 0;
    for (size_t i = 0; i < team->count; i++)
        if (is_kept[i])
            team->members[kept++] = team->members[i];
        else {
            sensors_free(team->members[i]->sensors);
            free(team->members[i]);
        }
    team->count = kept;
}

void team_clear(Team *team)
{
    keep_only(team, (const bool[TEAM_MAX_DEVICES]){false});
}

void team_leave_out_busy_peers(Team *team, const Job *job)
{
    bool is_kept[TEAM_MAX_DEVICES] = {true};
    for (size_t i = 1; i < team->count; i++) {
        Sensors *sensors = team->members[i]->sensors;
        const Readings seen = sensors ? sensors_read(sensors, MOMENT_BEFORE_PROBE) : (Readings){0};
        is_kept[i] =
            seen.occupancy != OCCUPANCY_IN_USE && !(job->skips_exclusive && seen.exclusive);
    }
    keep_only(team, is_kept);
}

static bool is_rocm(const DeviceFacts *device)
{
    return text_starts_with(device->platform, "AMD Accelerated");
}

/* The variable that selects this device by its UUID, or NULL. */
static const char *uuid_variable(const DeviceFacts *device)
{
    if (text_starts_with(device->platform, "NVIDIA") && *device->uuid)
        return "CUDA_VISIBLE_DEVICES";
    if (is_rocm(device) && *device->uuid && !device->partition) /* partitions may share theirs */
        return "ROCR_VISIBLE_DEVICES";
    return NULL;
}

const char *team_pin(const Team *team)
{
    const DeviceFacts *first = &team->members[0]->facts;
    const char *variable = uuid_variable(first);
    /* Only for one device: it renumbers them, and their numbers are all that tells these apart. */
    if (!variable && is_rocm(first) && team->count == 1) {
        setenv(variable = "GPU_DEVICE_ORDINAL", format_u64(first->ordinal).text, 1);
        return variable;
    }

    AUTO_STRBUF StrBuf uuids = {0};
    for (size_t i = 0; i < team->count; i++) {
        const DeviceFacts *device = &team->members[i]->facts;
        if (!uuid_variable(device))
            return NULL;
        strbuf_printf(&uuids, "%s%s", i ? "," : "", device->uuid);
    }
    if (variable)
        setenv(variable, strbuf_text(&uuids), 1);
    return variable;
}

const FoundDevice *team_find(const Team *team, size_t index, const Enumeration *found, bool pinned)
{
    const DeviceFacts *wanted = &team->members[index]->facts;
    /* ROCm lists devices in the order of the pin, which tells look-alikes apart. */
    if (wanted->position_is_guess && pinned && found->count == team->count)
        return enumeration_find(&(Enumeration){.devices = &found->devices[index], .count = 1},
                                wanted, true);
    return enumeration_find(found, wanted, pinned && team->count == 1);
}

void team_settle(Team *team, const Enumeration *found, bool pinned, Peer *ret)
{
    bool is_kept[TEAM_MAX_DEVICES] = {false};
    size_t kept = 0;
    for (size_t i = 0; i < team->count; i++) {
        const FoundDevice *device = team_find(team, i, found, pinned);
        is_kept[i] = device != NULL;
        for (size_t earlier = 0; device && earlier < kept; earlier++)
            is_kept[i] &= ret[earlier].device != device->handle;
        if (!is_kept[i] || !device)
            continue;
        ret[kept] = (Peer){.facts = team->members[i]->facts, .device = device->handle};
        TEXT_COPY(ret[kept].id, team->members[i]->id);
        kept++;
    }
    keep_only(team, is_kept);
}

Watch *team_watch(const Team *team)
{
    WatchedPeer peers[TEAM_MAX_DEVICES];
    size_t count = 0;
    for (size_t i = 1; i < team->count; i++)
        if (team->members[i]->sensors)
            peers[count++] = (WatchedPeer){team->members[i]->id, team->members[i]->sensors};
    return watch_start(team->members[0]->sensors, peers, count);
}
