#include "worker/telemetry/ports.h"

#include "base/file.h"
#include "base/sysfs.h"
#include "sysinfo/rdma_ports.h"
#include "worker/channel.h"

#include <pthread.h>
#include <time.h>

#define ANSWER_SEC 3 /* an adapter takes milliseconds, and its driver gives up after a minute */
#define STACK_BYTES (256 * KIB)

typedef struct Reader {
    const char *sysfs;
    bool reads_counters, has_thread;
    pthread_t thread;
    pthread_mutex_t lock;
    PortReading reading; /* as far as it has got */
} Reader;

static void read_counters(const char *port_folder, const char *group, PortCounters *counters)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", port_folder, group);
    AUTO_TEXT_LIST TextList names = {0};
    folder_list(folder, &names);
    for (size_t i = 0; i < N_PORT_COUNTERS; i++) {
        const char *name = port_counter_table[i].name;
        uint64_t value;
        if (text_list_contains(&names, name) && parse_u64(sysfs_text(folder, name).text, &value))
            port_counter_set(counters, i, value);
    }
}

static void publish(Reader *reader, const PortReading *reading)
{
    pthread_mutex_lock(&reader->lock);
    reader->reading = *reading;
    pthread_mutex_unlock(&reader->lock);
}

static void *read_port(void *context)
{
    Reader *reader = context;
    PortReading reading = reader->reading;
    rdma_port_read_link(reader->sysfs, &reading.facts);
    publish(reader, &reading);
    if (reader->reads_counters) {
        AUTO_FREE char *folder = rdma_port_folder(reader->sysfs, &reading.facts);
        read_counters(folder, "hw_counters", &reading.counters);
        read_counters(folder, "counters", &reading.counters);
    }
    reading.is_blocked = false;
    publish(reader, &reading);
    return NULL;
}

/* A thread for each, so that an adapter that does not answer hides no other. */
static void start(Reader *reader)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    reader->has_thread = pthread_create(&reader->thread, &attributes, read_port, reader) == 0;
    pthread_attr_destroy(&attributes);
    if (!reader->has_thread)
        read_port(reader);
}

static void send_all(Reader *readers, size_t count)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += ANSWER_SEC;
    for (Reader *reader = readers; reader < readers + count; reader++) {
        if (reader->has_thread)
            pthread_timedjoin_np(reader->thread, NULL, &limit);
        pthread_mutex_lock(&reader->lock);
        channel_send(&(Message){.kind = MESSAGE_PORT, .port = reader->reading});
        pthread_mutex_unlock(&reader->lock);
    }
    channel_send(&(Message){.kind = MESSAGE_LISTED, .listed.ok = true});
}

bool ports_read(Roots roots, const char *order_text)
{
    AUTO_JSON json_t *order = json_loads(order_text, 0, NULL);
    if (!json_is_object(order))
        return false;
    AUTO_TEXT_LIST TextList blocked = json_to_texts(json_object_get(order, "blocked"));
    AUTO_TEXT_LIST TextList no_counters = json_to_texts(json_object_get(order, "no_counters"));
    channel_stage(STAGE_SENSE);
    AUTO_PORT_LIST PortList list = rdma_ports_find(roots.sysfs);
    if (json_get_bool(order, "finds_roles"))
        rdma_ports_mark_management(&list, roots.sysfs, roots.procfs);

    Reader *readers = xcalloc(list.count, sizeof *readers); /* a blocked thread keeps it */
    size_t count = 0;
    for (size_t i = 0; i < list.count && count < MAX_WATCHED_PORTS; i++) {
        const PortFacts *port = &list.items[i];
        if (port->role == PORT_VIRTUAL)
            continue;
        Reader *reader = &readers[count++];
        *reader =
            (Reader){roots.sysfs, port->role == PORT_DATA && !port_is_among(port, &no_counters),
                     .lock = PTHREAD_MUTEX_INITIALIZER, .reading = {*port, .is_blocked = true}};
        if (!text_list_contains(&blocked, port->id))
            start(reader);
    }
    send_all(readers, count);
    return true; /* NOLINT(clang-analyzer-unix.Malloc) */
}
