/* Jobs' verdicts: the core on a simulated clock, with the real SQL on a database in memory. */
#include "suites.h"

#include "core/health/verdict.h"
#include "core/inventory/mig.h"
#include "core/schedule/hold.h"
#include "core/schedule/schedule.h"
#include "core/state/announce.h"
#include "sim.h"
#include "store/job_tables.h"
#include "store/record.h"
#include "store/schema.h"
#include "store/statement.h"

#define GPUS 3

static Sim *sim;
static Database database;

static void execute(const char *sql, Parameters with, int64_t *ret)
{
    Error error;
    ck_assert_msg(statement_run(&database, sql, with, ret, &error), "%s", error.text);
}

static void set_up(void)
{
    sim = sim_new(GPUS);
    sim->settings.policy.probes[PROBE_THROUGHPUT].interval_usec = USEC_NEVER;
    sim_run(sim, USEC_PER_SEC);
    ck_assert_int_eq(sqlite3_open(":memory:", &database.handle), SQLITE_OK);
    for (size_t i = 0; i < DATABASE_FORMAT; i++)
        execute(schema_migrations[i], (Parameters){0}, NULL);
}

static void tear_down(void)
{
    sim_free(sim);
    database_close(&database);
}

/* As the event loop does after each thing that happens. */
static void publish(void)
{
    sim_wait(sim, USEC_PER_MSEC);
    Workloads *workloads = &sim->node->workloads;
    for (size_t i = 0; i < workloads->n_changes; i++) {
        const JobChange *change = &workloads->changes[i];
        AUTO_FREE char *body = json_dumps(change->detail, JSON_COMPACT);
        execute(job_change_sql[change->kind], (Parameters){.key = change->subject, .body = body},
                NULL);
    }
    workloads_drop_changes(workloads);
}

/* Of the jobs whose names match the pattern. */
static int64_t count(const char *names, JobVerdict verdict)
{
    publish();
    int64_t found;
    execute("SELECT count(*) FROM jobs WHERE ifnull(name, '') GLOB :key AND verdict = :body"
            " AND json_extract(body, '$.verdict') = :body",
            (Parameters){.key = names, .body = job_verdict_names[verdict]}, &found);
    return found;
}

#define assert_verdict(name, verdict) ck_assert_int_eq(count(name, verdict), 1)

static Device *gpu(size_t index)
{
    return sim->node->devices[index];
}

/* `gpus` has a bit for each. */
static void change_hold(const char *name, unsigned gpus, bool takes)
{
    AUTO_DEVICE_SET DeviceSet devices = {0};
    for (size_t i = 0; i < GPUS; i++)
        if (gpus >> i & 1)
            text_list_add(&devices.ids, gpu(i)->base.id);
    const HoldOrder order = {name, &devices, .ttl_usec = takes ? MAX_DURATION_USEC : 0};
    if (takes)
        hold_take(sim->node, &order, sim->now);
    else
        text_list_clear((TextList[]){hold_release(sim->node, &order, sim->now)});
    publish();
}

static void run_job(const char *name, unsigned gpus)
{
    change_hold(name, gpus, true);
    change_hold(name, gpus, false);
}

static bool start_check(size_t index)
{
    gpu(index)->demand = DEMAND_NOW;
    Work *work = schedule_take(sim->node, &gpu(index)->base, sim->now);
    if (work)
        work->stage = STAGE_RUN;
    return work != NULL;
}

static void end_check(size_t index, Behaviour behaviour)
{
    sim->gpus[index].behaviour = behaviour;
    sim_finish_probe(sim, gpu(index), 0);
    publish();
}

static void check(size_t index, Behaviour behaviour)
{
    ck_assert(start_check(index));
    end_check(index, behaviour);
}

/* As after kill -9. */
static void restart(void)
{
    AUTO_JSON json_t *saved = records_from_node(sim->node);
    AUTO_JSON json_t *loaded = json_deep_copy(saved);
    Node *node = node_new(&sim->settings.policy, 1, sim->now);
    TEXT_COPY(node->boot_id, sim->node->boot_id);
    for (size_t i = 0; i < GPUS; i++)
        if (gpu(i)->base.work)
            schedule_release(gpu(i)->base.work, sim->now);
    node_free(sim->node);
    sim->node = node;
    ck_assert_uint_eq(records_restore(node, loaded, sim->now), 0);
    sim_discover(sim);
    publish();
}

/* A job as docs/jobs.md defines it, with no regard for memory. Each set has a bit for a GPU. */
typedef struct Model {
    char name[8];
    unsigned running, exposed; /* it is exposed to a GPU until that one's next pass */
    unsigned covered;          /* it had left these when their checks began */
    unsigned lacks_pass;       /* before it */
    bool is_suspect;
} Model;

#define MODEL_JOBS 60

typedef struct Models {
    Model items[MODEL_JOBS];
    size_t count;
} Models;

#define EACH_MODEL(job, all) \
    for (Model * (job) = (all)->items; (job) < (all)->items + (all)->count; (job)++)

static void step_check(Models *models, size_t index, bool goes_wrong)
{
    const unsigned bit = 1U << index;
    if (!gpu(index)->base.work) {
        if (start_check(index))
            EACH_MODEL (job, models)
                job->covered = (job->covered & ~bit) | (~job->running & bit);
        return;
    }
    end_check(index, goes_wrong ? WRONG : WORKS);
    EACH_MODEL (job, models) {
        job->is_suspect |= goes_wrong && job->exposed & bit;
        job->exposed &= goes_wrong ? ~0U : ~(job->covered & job->exposed & bit);
        job->lacks_pass &= goes_wrong ? ~0U : ~(job->running & bit);
    }
}

static void step_start(Models *models, unsigned gpus)
{
    Model *job = &models->items[models->count++];
    *job = (Model){.running = gpus, .exposed = gpus};
    TEXT_FORMAT(job->name, "j%zu", models->count);
    for (size_t i = 0; i < GPUS; i++)
        job->lacks_pass |= device_has(gpu(i), REASON_NOT_PROBED) ? gpus & 1U << i : 0;
    change_hold(job->name, gpus, true);
}

static void step_release(Models *models, unsigned gpus, bool takes_all)
{
    EACH_MODEL (job, models)
        if (job->running & gpus) {
            gpus = takes_all ? job->running : gpus;
            job->running &= ~gpus;
            change_hold(job->name, gpus, false);
            return;
        }
}

static void step(Models *models, Rng *rng)
{
    const uint64_t dice = rng_next(rng) % 100;
    const size_t index = rng_next(rng) % GPUS;
    const unsigned gpus = 1U << index | (rng_next(rng) % 2 ? 1U << rng_next(rng) % GPUS : 0);
    if (dice < 10)
        step_start(models, gpus);
    else if (dice < 40)
        step_release(models, gpus, dice < 25);
    else if (dice < 92)
        step_check(models, index, dice < 41);
    else if (dice < 93)
        fault_raise(&gpu(index)->base, REASON_RESET_REQUIRED, FROM_KERNEL_LOG, sim->now, "Xid 48");
    else if (dice < 94)
        restart();
    else if (device_status(gpu(index)) != STATUS_HEALTHY)
        sim_command(sim, COMMAND_CLEAR_DEVICE, index, false);
    publish();
    for (size_t i = 0; i < GPUS; i++)
        EACH_MODEL (job, models)
            job->is_suspect |= device_status(gpu(i)) == STATUS_UNHEALTHY && job->exposed >> i & 1;
}

START_TEST(every_verdict_is_as_defined_through_any_order_of_jobs_checks_faults_and_restarts)
{
    Rng rng = {(uint64_t)_i};
    Models models = {0};
    while (models.count < MODEL_JOBS)
        step(&models, &rng);
    EACH_MODEL (job, &models) {
        const JobVerdict verdict = job->is_suspect                   ? JOB_SUSPECT
                                   : job->running                    ? JOB_RUNNING
                                   : job->exposed || job->lacks_pass ? JOB_UNCHECKED
                                                                     : JOB_PASSED;
        ck_assert_msg(count(job->name, verdict) == 1, "%s is not %s", job->name,
                      job_verdict_names[verdict]);
    }
    ck_assert(count("*", JOB_PASSED) && count("*", JOB_SUSPECT));
}

START_TEST(a_check_vouches_only_for_the_jobs_that_had_ended_when_it_began)
{
    run_job("before", 1);
    ck_assert(start_check(0));
    run_job("beside", 1);
    end_check(0, WORKS);
    assert_verdict("before", JOB_PASSED);
    assert_verdict("beside", JOB_UNCHECKED);
    check(0, WRONG);
    check(0, WORKS); /* it does not repeat */
    assert_verdict("before", JOB_PASSED);
    assert_verdict("beside", JOB_SUSPECT);
    run_job("after", 1);
    check(0, WORKS);
    assert_verdict("after", JOB_PASSED);
}

START_TEST(what_says_nothing_against_the_hardware_makes_no_job_suspect)
{
    run_job("job", 1);
    check(0, WILL_NOT_START);
    fault_raise(&gpu(0)->base, REASON_SLOW, PROBE_THROUGHPUT, sim->now, "slow");
    fault_raise(&gpu(0)->base, REASON_DRILL, FROM_DAEMON, sim->now, "drill");
    TEXT_COPY(sim->gpus[0].facts.driver, "570");
    check(0, WRONG_EVERYWHERE);
    check(0, WRONG_EVERYWHERE);
    assert_verdict("job", JOB_UNCHECKED);
}

static void keep_fault(const Event *event, void *out)
{
    if (text_equal(event->code, "missing"))
        *(Event *)out = *event;
}

START_TEST(any_number_of_jobs_await_one_check_and_a_reboot_ends_those_that_ran)
{
    for (unsigned i = 0; i < 300; i++) {
        AUTO_FREE char *name = xasprintf("a-long-name-for-job-%u", i);
        run_job(name, 1);
    }
    change_hold("other", 2, true);
    ck_assert(sim->node->workloads.count == 1 &&
              json_array_size(gpu(0)->jobs.awaiting.newest) == 10);
    sim->gpus[0].off_bus = true;
    sim_reboot(sim);
    ck_assert_int_eq(count("a-*", JOB_SUSPECT), 300);
    assert_verdict("other", JOB_UNCHECKED);
    Event event = {0};
    announce_changes(sim->node, sim->now, keep_fault, &event);
    ck_assert_contains(event.message, SUSPECT_JOBS "a-long-name-for-job-299, ");
    ck_assert(text_ends_with(event.message, "job-296 and 296 more"));
}

START_TEST(a_hold_that_its_preflight_undoes_is_no_job)
{
    const HoldOrder order = {.name = "job", .asked_usec = sim->now.boot_usec};
    hold_take(sim->node, &order, sim->now);
    sim_discover(sim);
    change_hold("job", 7, false);
    ck_assert_uint_eq(sim->node->workloads.last_id, 0);
}

START_TEST(a_pass_from_before_a_restart_or_a_clear_vouches_for_no_later_job)
{
    if (_i)
        restart();
    else
        sim_command(sim, COMMAND_CLEAR_DEVICE, 0, false);
    run_job("job", 1);
    check(0, WORKS);
    assert_verdict("job", JOB_UNCHECKED);
}

/* Devices 1 and 2 become instances of card 0. */
static void partition(void)
{
    gpu(0)->facts.mig = true;
    for (size_t i = 1; i < GPUS; i++)
        TEXT_COPY(gpu(i)->facts.parent, gpu(0)->facts.uuid);
}

static void break_card(void)
{
    fault_raise(&gpu(0)->base, REASON_RESET_REQUIRED, FROM_KERNEL_LOG, sim->now, "Xid 48");
    publish();
}

START_TEST(a_card_lists_each_suspect_job_of_its_instances_once)
{
    partition();
    run_job("ended", 6);
    run_job("one", 2);
    change_hold("running", 6, true);
    break_card();
    ck_assert_int_eq(count("*", JOB_SUSPECT), 3);
    ck_assert(gpu(0)->jobs.suspects.count == 3 && gpu(2)->jobs.suspects.count == 2);
}

START_TEST(a_card_judges_the_jobs_of_a_destroyed_instance_until_its_other_instances_pass)
{
    enum {
        CARD_FAILS,
        INSTANCE_ERRS,
        INSTANCE_PASSES
    };
    partition();
    run_job("job-ended", 4);
    change_hold("job-held", 4, true);
    gpu(2)->listed = false;
    mig_forget_destroyed(sim->node, sim->now);
    node_reindex(sim->node);
    workloads_follow_devices(sim->node, sim->now);
    publish();
    text_list_clear(
        (TextList[]){hold_release(sim->node, &(HoldOrder){.name = "job-held"}, sim->now)});
    if (_i != CARD_FAILS)
        check(1, _i == INSTANCE_ERRS ? WRONG : WORKS);
    if (_i != INSTANCE_ERRS)
        break_card();
    ck_assert_int_eq(count("job-*", _i == INSTANCE_PASSES ? JOB_UNCHECKED : JOB_SUSPECT), 2);
    ck_assert_uint_eq(gpu(0)->jobs.suspects.count, _i == INSTANCE_PASSES ? 0 : 2);
}

/* Pids from 100 on have exited, and those from 10 on began just now. */
static bool describe(const char *procfs, uint32_t pid, ProcessFacts *ret)
{
    (void)procfs;
    *ret = (ProcessFacts){.started_usec = pid < 10 ? 1 : sim->now.boot_usec};
    TEXT_FORMAT(ret->name, "p%u", pid);
    return pid < 100;
}

static void see(Occupancy occupancy, uint32_t pid, uint32_t other_pid)
{
    const Readings readings = {.occupancy = occupancy,
                               .pids = {pid, other_pid},
                               .n_pids = (uint32_t)(!!pid + !!other_pid)};
    sim_read(sim, 0, readings);
    workloads_follow_readings(sim->node, gpu(0), &readings, (ProcessLookup){describe, ""},
                              sim->now);
}

START_TEST(a_holds_processes_are_no_jobs_of_their_own_unless_they_outlast_it)
{
    change_hold("job", 1, true);
    see(OCCUPANCY_IN_USE, 1, 0);
    change_hold("job", 1, false);
    see(OCCUPANCY_IN_USE, 1, 10);
    ck_assert(count("*", JOB_RUNNING) == 1 && count("p10", JOB_RUNNING) == 1);
    sim_wait(sim, USEC_PER_MINUTE);
    see(OCCUPANCY_IN_USE, 1, 100);
    assert_verdict("p1", JOB_RUNNING);
    assert_verdict("p10", JOB_UNCHECKED);

    see(OCCUPANCY_UNKNOWN, 0, 0);
    assert_verdict("p1", JOB_RUNNING);
    assert_verdict("p100", JOB_UNCHECKED);
    see(OCCUPANCY_FREE, 0, 0);
    see(OCCUPANCY_IN_USE, 0, 0); /* by its load alone */
    assert_verdict("", JOB_RUNNING);
    see(OCCUPANCY_FREE, 0, 0);
    check(0, WORKS);
    ck_assert_int_eq(count("*", JOB_PASSED), 5);
}

START_TEST(a_job_whose_end_was_dropped_does_not_run_for_ever)
{
    change_hold("lost", 1, true);
    change_hold("kept", 2, true);
    execute("INSERT INTO records VALUES ('job/2', '{}')", (Parameters){0}, NULL);
    execute(job_repair_sql, (Parameters){0}, NULL);
    assert_verdict("lost", JOB_UNCHECKED);
    assert_verdict("kept", JOB_RUNNING);
}

TCase *job_tests(void)
{
    TCase *tests = tcase_create("jobs");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(
        tests, every_verdict_is_as_defined_through_any_order_of_jobs_checks_faults_and_restarts, 0,
        20);
    tcase_add_test(tests, a_check_vouches_only_for_the_jobs_that_had_ended_when_it_began);
    tcase_add_test(tests, what_says_nothing_against_the_hardware_makes_no_job_suspect);
    tcase_add_test(tests, any_number_of_jobs_await_one_check_and_a_reboot_ends_those_that_ran);
    tcase_add_test(tests, a_hold_that_its_preflight_undoes_is_no_job);
    tcase_add_test(tests, a_holds_processes_are_no_jobs_of_their_own_unless_they_outlast_it);
    tcase_add_test(tests, a_job_whose_end_was_dropped_does_not_run_for_ever);
    tcase_add_loop_test(tests, a_pass_from_before_a_restart_or_a_clear_vouches_for_no_later_job, 0,
                        2);
    tcase_add_test(tests, a_card_lists_each_suspect_job_of_its_instances_once);
    tcase_add_loop_test(
        tests, a_card_judges_the_jobs_of_a_destroyed_instance_until_its_other_instances_pass, 0, 3);
    return tests;
}
