#include "worker/verify/verify.h"

#include "worker/harness/qualification.h"

/* The part of a result that a failure replaces. */
typedef struct Conclusion {
    Outcome outcome;
    char message[MESSAGE_SIZE];
    json_t *evidence; /* owned */
    uint64_t mismatches;
} Conclusion;

static Conclusion current_conclusion(const Run *run)
{
    const Result *result = &run->result;
    Conclusion conclusion = {result->outcome, "", json_incref(result->evidence),
                             json_get_u64(result->values, "mismatches")};
    TEXT_COPY(conclusion.message, result->message);
    return conclusion;
}

static void adopt(Run *run, const Conclusion *conclusion)
{
    run_conclude(run, conclusion->outcome, "%s", conclusion->message);
    json_decref(run->result.evidence);
    run->result.evidence = json_incref(conclusion->evidence);
    json_put_u64(run->result.values, "mismatches", conclusion->mismatches);
}

static void restore(Run *run, const Conclusion *earlier)
{
    adopt(run, earlier);
    run_report_provisionally(run);
}

void verify_withdraw(Run *run)
{
    restore(run, &(Conclusion){.outcome = OUTCOME_PASS});
}

static bool is_systematic(const Check *check, const Finding *finding)
{
    const Spread *spread = &finding->spread;
    return check->is_first_launch &&
           (finding_is_everywhere(finding) ||
            (check->tiles_may_differ && spread->groups &&
             units_all_went_wrong(finding->units, spread->groups, spread->compared)));
}

static bool is_untried(const Run *run, const Check *check)
{
    return check->is_first_launch && backend_is_untried(run->facts->backend);
}

static bool is_excused(const Run *run, const Check *check, const Finding *finding)
{
    return (check->never_qualifies && is_systematic(check, finding)) ||
           (check->part &&
            qualification_excuses(run, check->part,
                                  is_systematic(check, finding) || is_untried(run, check)));
}

static void report_failure(Run *run, const Check *check, const Finding *finding)
{
    AUTO_JSON json_t *evidence = json_object();
    json_put_u64_string(evidence, "seed", run->seed);
    json_put_u64(evidence, "size", check->size);
    json_put_u64(evidence, "launch", check->launch);
    json_put_shared(evidence, "kernel", json_object_get(run->result.values, "kernel"));
    json_put(evidence, "first", finding->first ? json_copy(finding->first) : json_array());
    /* A part has been judged here, so the daemon must not excuse it. */
    json_put_bool(evidence, "systematic", !check->part && is_systematic(check, finding));
    if (!check->part && is_untried(run, check))
        json_put_bool(evidence, "first_cuda_launch", true);
    json_put_u64_string(evidence, "signature", finding->signature);
    json_object_update(evidence, finding->details);

    Conclusion failure = {OUTCOME_FAIL, "", evidence, finding->mismatches};
    TEXT_FORMAT(failure.message, "%s%s%s", check->subject ? check->subject : "",
                check->subject ? ": " : "", finding->message);
    adopt(run, &failure);
    if (finding->units)
        units_explain(finding->units, &run->result);
    run_report_provisionally(run);
}

static CheckOutcome investigate(Run *run, const Check *check, Finding *finding)
{
    if (check->reference_holds && !check->reference_holds(check->context))
        return CHECK_HOST_UNSURE;
    if (check->examine)
        check->examine(check->context, finding);
    return is_excused(run, check, finding) ? CHECK_EXCUSED : CHECK_WRONG;
}

static CheckOutcome judge_mismatch(Run *run, const Check *check, Finding *finding)
{
    const Conclusion earlier = current_conclusion(run);
    const bool reports = earlier.outcome != OUTCOME_FAIL || check->replaces_failure;
    const bool reports_at_once = reports && !is_excused(run, check, finding);
    if (reports_at_once)
        report_failure(run, check, finding);

    const CheckOutcome outcome = investigate(run, check, finding);
    if (outcome == CHECK_WRONG && reports)
        report_failure(run, check, finding);
    else if (reports_at_once)
        restore(run, &earlier);
    json_decref(earlier.evidence);

    if (outcome == CHECK_HOST_UNSURE && earlier.outcome != OUTCOME_FAIL)
        run_conclude(run, OUTCOME_ERROR,
                     "the host computed its reference twice and got two answers, so the device "
                     "cannot be judged; test this machine's CPU and memory");
    return outcome;
}

CheckOutcome verify(Run *run, const Check *check, Finding *ret_finding)
{
    AUTO_FINDING Finding own = {0};
    Finding *finding = ret_finding ? ret_finding : &own;
    if (!check->compare(check->context, finding) && !finding->mismatches)
        return CHECK_DEVICE_ERROR;
    run_count_checked(run, check->outputs);
    return finding->mismatches ? judge_mismatch(run, check, finding) : CHECK_RIGHT;
}
