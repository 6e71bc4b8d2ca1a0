/* When notifications are sent, over days of simulated time. */
#include "sim.h"
#include "suites.h"

#include "base/strbuf.h"
#include "supervisor/notify/body.h"

#include <string.h>

static Sim *sim;
static Notices notices;
static Receiver receiver;
static uint32_t attempts;
static ReasonCode refused; /* by the receiver */
static bool is_down;
static StrBuf told;

static void set_up(void)
{
    sim = sim_new(8);
    receiver = (Receiver){.min_status = STATUS_DEGRADED, .repeat_usec = USEC_PER_DAY};
    attempts = 0;
    refused = N_REASONS;
    is_down = false;
}

static void tear_down(void)
{
    sim_free(sim);
    notices_clear(&notices);
    strbuf_clear(&told);
}

static Component *gpu(size_t index)
{
    return &sim->node->devices[index]->base;
}

static void raise_on(Component *component, ReasonCode code)
{
    fault_raise(component, code, FROM_SENSORS, sim->now, "a message");
}

static void deliver(const Outgoing *outgoing)
{
    const bool delivered = !is_down && outgoing->notice.code != refused;
    attempts++;
    if (delivered)
        strbuf_printf(&told, "%s%c%s", told.length ? " " : "", "+=-"[outgoing->kind],
                      reason_table[outgoing->notice.code].code);
    notices_conclude(&notices, outgoing, delivered, sim->now);
}

/* What is delivered in that time: + for raised, = for a reminder, - for cleared. It wakes only when
 * it is told to, as the daemon does. */
static const char *pass(uint64_t usec)
{
    strbuf_clear(&told);
    for (const uint64_t end_usec = sim->now.boot_usec + usec;;) {
        notices_update(&notices, &receiver, sim->node, sim->now);
        for (Outgoing outgoing; notices_take(&notices, &receiver, sim->now, &outgoing);)
            deliver(&outgoing);
        if (sim->now.boot_usec == end_usec)
            return strbuf_text(&told);
        const uint64_t due_usec = notices_due_usec(&notices, &receiver, sim->now);
        ck_assert_uint_gt(due_usec, sim->now.boot_usec);
        const uint64_t step_usec = MIN(due_usec, end_usec) - sim->now.boot_usec;
        sim->now.boot_usec += step_usec;
        sim->now.wall_usec += step_usec;
    }
}

#define EXPECT(usec, messages) ck_assert_str_eq(pass(usec), messages)

static void restart(void)
{
    AUTO_JSON json_t *record = notices_to_record(&notices);
    notices_clear(&notices);
    notices = notices_from_record(record, sim->now);
}

START_TEST(the_worst_goes_first_and_reminders_keep_their_time_across_a_restart)
{
    EXPECT(USEC_PER_HOUR, ""); /* all eight are not_probed */
    raise_on(gpu(0), REASON_SLOW);
    raise_on(gpu(1), REASON_WRONG_RESULT);
    raise_on(gpu(2), REASON_EXCLUDED);
    EXPECT(23 * USEC_PER_HOUR, "+wrong_result +slow");
    restart();
    EXPECT(USEC_PER_HOUR - 1, "");
    EXPECT(1, "=wrong_result =slow");

    receiver.min_status = STATUS_UNHEALTHY; /* which does not mean that `slow` has cleared */
    receiver.repeat_usec = USEC_NEVER;
    EXPECT(30 * USEC_PER_DAY, "");
    reason_drop(gpu(1), REASON_WRONG_RESULT);
    EXPECT(0, "-wrong_result");
    ck_assert_uint_eq(notices.count, 0);
}

START_TEST(a_condition_that_comes_and_goes_or_is_forgotten_in_a_restart_is_told_once)
{
    raise_on(gpu(0), REASON_THROTTLED);
    EXPECT(0, "+throttled");
    for (int i = 0; i < 100; i++) {
        reason_drop(gpu(0), REASON_THROTTLED);
        if (i % 10 == 0)
            restart();
        EXPECT(NOTICE_SETTLE_USEC - 1, "");
        raise_on(gpu(0), REASON_THROTTLED);
        EXPECT(USEC_PER_MINUTE, "");
    }
    reason_drop(gpu(0), REASON_THROTTLED);
    EXPECT(NOTICE_SETTLE_USEC, "-throttled");
}

START_TEST(a_fault_that_flaps_is_held_to_the_burst_and_one_a_minute)
{
    for (int second = 0; second < 3600; second += 2) {
        raise_on(gpu(0), REASON_LINK_DOWN);
        pass(USEC_PER_SEC);
        reason_drop(gpu(0), REASON_LINK_DOWN);
        pass(USEC_PER_SEC);
    }
    ck_assert_uint_eq(attempts, NOTICE_BURST + 60);
    raise_on(gpu(1), REASON_WRONG_RESULT);
    EXPECT(USEC_PER_MINUTE, "+wrong_result");
}

START_TEST(a_receiver_that_comes_back_hears_even_of_what_has_ended)
{
    is_down = true;
    raise_on(gpu(0), REASON_HUNG);
    raise_on(gpu(1), REASON_MISSING);
    EXPECT(USEC_PER_HOUR, "");
    reason_drop(gpu(0), REASON_HUNG);
    restart();
    EXPECT(USEC_PER_HOUR, "");
    is_down = false;
    const char *messages = pass(NOTICE_MAX_RETRY_USEC);
    ck_assert(strstr(messages, "+missing") && strstr(messages, "+hung -hung"));
    ck_assert_uint_eq(strlen(messages), strlen("+missing +hung -hung"));
}

START_TEST(a_dead_receiver_is_tried_within_a_bound_and_then_given_up)
{
    is_down = true;
    receiver.repeat_usec = USEC_NEVER;
    for (size_t i = 0; i < 8; i++)
        raise_on(gpu(i), REASON_MISSING);
    pass(NOTICE_GIVE_UP_USEC + 8 * NOTICE_MAX_RETRY_USEC);
    ck_assert_uint_le(attempts, 8 * 11 + NOTICE_GIVE_UP_USEC / NOTICE_MAX_RETRY_USEC + 8);
    ck_assert_uint_eq(notices_due_usec(&notices, &receiver, sim->now), USEC_NEVER);
}

START_TEST(a_message_that_is_always_refused_delays_no_other)
{
    refused = REASON_WRONG_RESULT;
    raise_on(gpu(0), REASON_WRONG_RESULT);
    EXPECT(USEC_PER_HOUR, "");
    raise_on(gpu(1), REASON_SLOW);
    EXPECT(0, "+slow");
}

START_TEST(a_fault_that_returns_while_its_end_is_being_told_is_told_again)
{
    Outgoing outgoing;
    raise_on(gpu(0), REASON_HUNG);
    pass(0);
    reason_drop(gpu(0), REASON_HUNG);
    notices_update(&notices, &receiver, sim->node, sim->now);
    ck_assert(notices_take(&notices, &receiver, sim->now, &outgoing));
    raise_on(gpu(0), REASON_HUNG);
    notices_update(&notices, &receiver, sim->node, sim->now);
    deliver(&outgoing);
    EXPECT(0, "+hung");
}

START_TEST(the_nodes_own_fault_has_no_device_and_a_fault_shown_twice_is_told_once)
{
    Outgoing outgoing;
    raise_on(sim->node->self, REASON_TOO_FEW_DEVICES);
    fault_raise(sim->node->self, REASON_LINK_DOWN, FROM_PORTS, sim->now, "a port's");
    fault_raise(gpu(0), REASON_HUNG, FROM_CARD, sim->now, "its card's");
    notices_update(&notices, &receiver, sim->node, sim->now);
    ck_assert_uint_eq(notices.count, 1);
    ck_assert(notices_take(&notices, &receiver, sim->now, &outgoing));
    AUTO_JSON json_t *body = notification_body(&outgoing, "gpu017");
    ck_assert(json_is_null(json_object_get(body, "device")));
    ck_assert_str_eq(json_get_text(body, "text"),
                     "gpu017: the node is unhealthy: too_few_devices: a message (action: reboot)");
}

static const char *const mistakes[][3] = {
    {"notify.a.url", "chat.example.com/SECRET", "starts with https://"},
    {"notify.a.url", "file:///SECRET", "starts with https://"},
    {"notify.a.url", "https:///SECRET", "and a host"},
    {"notify.a.url", "https://a/SECRET https://b/", "byte 17"},
    {"notify.a.url", "https://a/SECRET/${TOKEN}", "not expanded"},
    {"notify.a.run", "curl https://a/SECRET | logger", "no shell"},
    {"notify.a.min_status", "https://a/SECRET", "unhealthy, unknown or degraded"},
    {"notify.a.min_status", "healthy", "cannot be \"healthy\""},
    {"notify.a.uri", "https://a/SECRET", "the nearest is notify.NAME.url"},
    {"notify.url", "https://a/SECRET", "the nearest is notify.NAME.url"},
    {"notify.a b.url", "https://a/SECRET", "a receiver's name is"},
    {"notify.a.url_file", "https://a/SECRET", "a path, and not the URL"},
    {"notify.a.repeat", "1h", "needs exactly one of"},
    {"notify.first.run", "true", "needs exactly one of"},
};

START_TEST(a_wrong_setting_is_explained_without_its_secret)
{
    Settings *settings = &sim->settings;
    Layer layer = {0};
    Error error;
    ck_assert(settings_set(settings, &layer, "Notify.First.URL", "HTTPS://a/SECRET", &error));
    ck_assert(!settings_set(settings, &layer, mistakes[_i][0], mistakes[_i][1], &error) ||
              !settings_check(settings, &error));
    ck_assert_msg(strstr(error.text, mistakes[_i][2]) && !strstr(error.text, "SECRET"), "%s",
                  error.text);
    AUTO_JSON json_t *changed = settings_changed(settings);
    AUTO_FREE char *text = json_dumps(changed, 0);
    ck_assert_ptr_null(strstr(text, "SECRET"));
}

TCase *notice_tests(void)
{
    TCase *tests = tcase_create("notices");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, the_worst_goes_first_and_reminders_keep_their_time_across_a_restart);
    tcase_add_test(tests,
                   a_condition_that_comes_and_goes_or_is_forgotten_in_a_restart_is_told_once);
    tcase_add_test(tests, a_fault_that_flaps_is_held_to_the_burst_and_one_a_minute);
    tcase_add_test(tests, a_receiver_that_comes_back_hears_even_of_what_has_ended);
    tcase_add_test(tests, a_dead_receiver_is_tried_within_a_bound_and_then_given_up);
    tcase_add_test(tests, a_message_that_is_always_refused_delays_no_other);
    tcase_add_test(tests, a_fault_that_returns_while_its_end_is_being_told_is_told_again);
    tcase_add_test(tests, the_nodes_own_fault_has_no_device_and_a_fault_shown_twice_is_told_once);
    tcase_add_loop_test(tests, a_wrong_setting_is_explained_without_its_secret, 0,
                        ARRAY_SIZE(mistakes));
    return tests;
}
