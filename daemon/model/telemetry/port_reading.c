#include "model/telemetry/port_reading.h"

#include <math.h>

#define MAX_COUNT UINT64_C(1000000000000000) /* drivers mark "none" with all ones */
#define BITS(n) ((UINT64_C(1) << (n)) - 1)
#define EFA_ERRORS_AN_HOUR 100

/* clang-format off */
const PortCounterInfo port_counter_table[N_PORT_COUNTERS] = {
    [PORT_LINK_DOWNED] = {"link_downed", BITS(8),  0, 0},
    /* InfiniBand's own, with the limits of NVIDIA's NVSentinel. */
    {"symbol_error",                     BITS(16), USEC_PER_HOUR,   120},
    {"link_error_recovery",              BITS(8),  USEC_PER_MINUTE, 5},
    {"port_rcv_errors",                  BITS(16), USEC_PER_SEC,    10},
    {"port_xmit_discards",               BITS(16), USEC_PER_SEC,    100},
    {"local_link_integrity_errors",      BITS(4),  USEC_PER_HOUR,   0},
    {"excessive_buffer_overrun_errors",  BITS(4),  USEC_PER_HOUR,   0},
    /* mlx5's signs of loss. A peer that dies, or a faulty job, moves them too. */
    {"local_ack_timeout_err",            0, 0, 0},
    {"packet_seq_err",                   0, 0, 0},
    {"implied_nak_seq_err",              0, 0, 0},
    {"rnr_nak_retry_err",                0, 0, 0},
    /* EFA's state and rate are constants, so these are all that it shows. A job that ends badly
     * leaves a few. */
    {"rx_drops",                         0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
    {"rdma_read_wr_err",                 0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
    {"rdma_write_wr_err",                0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
    {"retrans_timeout_events",           0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
    {"unresponsive_remote_events",       0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
    {"impaired_remote_conn_events",      0, USEC_PER_HOUR, EFA_ERRORS_AN_HOUR},
};
/* clang-format on */

void port_counter_set(PortCounters *counters, size_t counter, uint64_t value)
{
    if (value > MAX_COUNT)
        return;
    counters->known |= 1U << counter;
    counters->values[counter] = value;
}

double port_counter_get(const PortCounters *counters, size_t counter)
{
    return counters->known >> counter & 1 ? (double)counters->values[counter] : NAN;
}

bool port_counter_is_saturated(const PortCounters *counters, size_t counter)
{
    const uint64_t maximum = port_counter_table[counter].maximum;
    return maximum && port_counter_get(counters, counter) == (double)maximum;
}

json_t *port_counters_to_json(const PortCounters *counters)
{
    json_t *json = json_object();
    for (size_t i = 0; i < N_PORT_COUNTERS; i++)
        if (counters->known >> i & 1)
            json_put_u64(json, port_counter_table[i].name, counters->values[i]);
    return json;
}

json_t *port_reading_to_message(const PortReading *reading)
{
    json_t *json = port_facts_to_json(&reading->facts);
    json_put(json, "counters", port_counters_to_json(&reading->counters));
    json_put_bool(json, "is_blocked", reading->is_blocked);
    return json;
}

bool port_reading_from_message(const json_t *json, PortReading *ret)
{
    PortReading reading = {.is_blocked = json_get_bool(json, "is_blocked")};
    if (!port_facts_from_json(json, &reading.facts))
        return false;
    const json_t *counters = json_get_object(json, "counters");
    for (size_t i = 0; i < N_PORT_COUNTERS; i++) {
        const json_t *value = json_object_get(counters, port_counter_table[i].name);
        if (json_is_integer(value))
            port_counter_set(&reading.counters, i, (uint64_t)json_integer_value(value));
    }
    *ret = reading;
    return true;
}
