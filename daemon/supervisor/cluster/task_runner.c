#include "supervisor/cluster/task_runner.h"

#include "base/clock.h"
#include "base/timer.h"
#include "core/schedule/availability.h"

#define STOP_GRACE_USEC USEC_PER_SEC /* the worker may be about to tell more of the failure */

struct TaskRunner {
    Engine *engine;
    Node *node;
    uint64_t limit_usec;
    TaskHandler handler;
    void *context;
    sd_event_source *deadline;

    Task task;
    uint64_t end_usec; /* on CLOCK_MONOTONIC */
    bool owes_result, is_stopping;
    bool is_waiting; /* for the last task's worker to exit */
    Work work;
    Child *child;
    Result provisional;
};

size_t task_count_gpus(const Node *node)
{
    AUTO_FREE Device **members = xcalloc(node->n_listed, sizeof(Device *));
    return list_members(node, node->self, probe_that_spans_nodes(), NULL, members);
}

static void answer(TaskRunner *runner, const Result *result)
{
    if (!runner->owes_result)
        return;
    runner->owes_result = runner->is_waiting = false;
    timer_stop(runner->deadline);
    const bool has_mismatch = runner->provisional.outcome == OUTCOME_FAIL;
    runner->handler(
        &(RankMessage){RANK_RESULT, .result = has_mismatch ? runner->provisional : *result},
        runner->context);
}

static void on_message(Message *message, void *context)
{
    TaskRunner *runner = context;
    if (message->kind == MESSAGE_STAGE)
        runner->work.stage = message->stage;
    else if (message->kind == MESSAGE_RESULT)
        answer(runner, &message->result);
    else if (message->kind == MESSAGE_PROVISIONAL) {
        result_clear(&runner->provisional);
        runner->provisional = result_copy(&message->result);
    } else if (message->kind == MESSAGE_ADDRESS) {
        RankMessage address = {.kind = RANK_ADDRESS};
        TEXT_COPY(address.address, message->address);
        runner->handler(&address, runner->context);
    }
}

static void on_failed(Result *result, void *runner)
{
    answer(runner, result);
}

/* The next task waits for it, until its own deadline. */
static void on_stuck(void *runner)
{
    (void)runner;
    log_warning("a worker is stuck in a driver and cannot be killed; this node may need a reboot");
}

static void release_worker(TaskRunner *runner)
{
    for (size_t i = 0; i < runner->work.n_members; i++)
        runner->work.members[i]->probed_until_usec = clock_now().boot_usec;
    child_free(runner->child);
    runner->child = NULL;
    job_clear(&runner->work.job);
    free(runner->work.members);
    runner->work = (Work){0};
}

static void start_worker(TaskRunner *runner);

static void on_gone(void *context)
{
    TaskRunner *runner = context;
    release_worker(runner);
    if (runner->is_waiting)
        start_worker(runner);
}

static void start_worker(TaskRunner *runner)
{
    static const ChildHooks hooks = {on_message, on_failed, on_stuck, .gone = on_gone};
    Node *node = runner->node;
    const Task *task = &runner->task;
    const ProbeId probe = probe_that_spans_nodes();
    AUTO_JSON json_t *options = json_object();
    json_put(options, "task", task_to_json(task));
    json_put_u64(options, "size", task->sum_bytes);
    Work *work = &runner->work;
    *work = (Work){node->self, xcalloc(node->n_listed, sizeof(Device *)),
                   .job = job_make(probe, options)};
    work->job.seed = task->seed;
    work->job.timeout_usec = runner->limit_usec;
    work->job.yields = true;
    runner->is_waiting = false;
    if (task->kind == TASK_SUM) {
        work->n_members = list_members(node, node->self, probe, NULL, work->members);
        work->subject = work->n_members ? work->members[0] : NULL;
    }
    runner->child =
        engine_start_child(runner->engine, work, task->kind == TASK_LIST_PORTS, &hooks, runner);
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    TaskRunner *runner = context;
    const bool was_running = !runner->is_waiting && runner->work.stage == STAGE_RUN;
    const Result late = result_make(
        OUTCOME_ERROR, was_running ? BLAME_TIMEOUT : BLAME_SETUP,
        "it did not %s in %s; check the network and the kernel log, or raise probe.cluster.timeout",
        was_running ? "finish" : "get through", format_duration(runner->limit_usec).text);
    const Result result =
        runner->is_stopping ? result_make(OUTCOME_SKIPPED, BLAME_SETUP, "it was stopped") : late;
    child_cancel(runner->child);
    answer(runner, &result);
    return 0;
}

TaskRunner *task_runner_new(sd_event *event, Engine *engine, Node *node, uint64_t limit_usec,
                            TaskHandler handler, void *context)
{
    TaskRunner *runner = xcalloc(1, sizeof *runner);
    *runner = (TaskRunner){
        engine,  node,    limit_usec,
        handler, context, .deadline = timer_new(event, CLOCK_MONOTONIC, on_deadline, runner)};
    return runner;
}

bool task_runner_start(TaskRunner *runner, const Task *task)
{
    if (runner->owes_result)
        return false;
    runner->task = *task;
    runner->owes_result = runner->is_waiting = true;
    result_clear(&runner->provisional);
    runner->provisional.outcome = OUTCOME_PASS;
    runner->is_stopping = false;
    runner->end_usec = clock_usec(CLOCK_MONOTONIC) + runner->limit_usec;
    timer_start_at(runner->deadline, runner->end_usec);
    if (!runner->child)
        start_worker(runner);
    return true;
}

void task_runner_stop(TaskRunner *runner)
{
    const uint64_t soon_usec = clock_usec(CLOCK_MONOTONIC) + STOP_GRACE_USEC;
    runner->is_stopping = true;
    if (runner->owes_result)
        timer_start_at(runner->deadline, MIN(soon_usec, runner->end_usec));
}

void task_runner_free(TaskRunner *runner)
{
    if (!runner)
        return;
    release_worker(runner);
    result_clear(&runner->provisional);
    sd_event_source_disable_unref(runner->deadline);
    free(runner);
}
