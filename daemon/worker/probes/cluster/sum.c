#include "worker/probes/cluster/sum.h"

#include "worker/harness/native_runtime.h"
#include "worker/reduce/sweep.h"

#include <math.h>

/* The ring of our own does not leave the node, so nothing stands in for the library. */
static bool load_library(Sweep *sweep)
{
    Run *run = sweep->run;
    if (session_native_kind(&run->members[0].facts) == NATIVE_NONE)
        run_conclude(run, OUTCOME_UNSUPPORTED, "neither NCCL nor RCCL serves these devices");
    else if (!nccl_load(&sweep->reducer))
        run_conclude(run, OUTCOME_UNSUPPORTED,
                     "%s; install NCCL or RCCL, or name its folder in paths.libraries",
                     run->session->error_text);
    session_forget_error(run->session);
    return run->result.outcome == OUTCOME_PASS;
}

static bool join_other_nodes(Sweep *sweep, const Task *task)
{
    Run *run = sweep->run;
    Reducer *reducer = &sweep->reducer;
    sweep_prepare(sweep);
    run_close_for_native(run);
    if (!sweep_open_ranks(sweep, true)) {
        const bool lacks_runtime = run->session->failure == SESSION_INVALID_CALL;
        sweep_give_up(run, lacks_runtime ? "install CUDA's or HIP's runtime"
                                         : "check the driver, and what else is using that device");
        run->result.outcome = lacks_runtime ? OUTCOME_UNSUPPORTED : OUTCOME_ERROR;
        return false;
    }
    run_add_code(run, reducer->name, reducer->version);
    if (!nccl_share_id(reducer, task->address))
        return sweep_give_up(run,
                             "check NCCL_SOCKET_IFNAME, and set NCCL_DEBUG=WARN for the cause");
    return nccl_join(reducer, task->first_gpu, task->n_gpus) ||
           sweep_give_up(
               run, "check the network between the nodes, and set NCCL_DEBUG=WARN for the cause");
}

void sum_across_nodes(Run *run, const Task *task)
{
    if (run->n_members != task->n_own_gpus) {
        run_conclude(run, OUTCOME_SKIPPED, "only %zu of the %u devices are still free",
                     run->n_members, task->n_own_gpus);
        return;
    }
    Sweep *sweep = sweep_new(run, 0, task->first_gpu, task->n_gpus);
    sweep->is_library = true;
    if (!load_library(sweep))
        return;
    sweep->words = sweep->reducer.output_words =
        payload_choose_words(run, sweep_footprint, task->sum_bytes, SWEEP_MIN_BYTES);
    if (!sweep->words || !join_other_nodes(sweep, task))
        return;
    run_start(run, sweep->reducer.name);
    /* Every node must make the same number of sums, however long they take. */
    const MeasurePlan plan = {sweep_iterate, sweep, .warm_ups = 1, .iterations = task->iterations,
                              .limit_seconds = INFINITY};
    AUTO_JSON json_t *entry = sweep_measure(sweep, &plan);
    if (entry)
        json_put_real(run->result.values, "gb_per_second",
                      json_get_real(entry, "bus_gb_per_second"));
}
