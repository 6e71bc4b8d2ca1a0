/* Runs the unit tests. CK_RUN_CASE=NAME picks one file's. */
#include "suites.h"

#include <stdlib.h>

int main(void)
{
    TCase *const cases[] = {
        // clang-format off
        base_tests(),
        between_jobs_tests(),
        cluster_tests(),
        compare_tests(),
        format_tests(),
        hardware_tests(),
        inventory_tests(),
        job_error_tests(),
        job_tests(),
        kernel_line_tests(),
        kernel_log_tests(),
        link_tests(),
        model_tests(),
        multi_device_tests(),
        notice_tests(),
        pattern_tests(),
        port_tests(),
        preflight_tests(),
        process_tests(),
        query_guard_tests(),
        rdma_port_tests(),
        reading_plan_tests(),
        record_tests(),
        recurrence_tests(),
        redact_tests(),
        relocation_tests(),
        sensor_tests(),
        service_tests(),
        minimums_tests(),
        settings_tests(),
        speed_tests(),
        store_tests(),
        verdict_tests(),
        visible_tests(),
        when_tests(),
        window_tests(),
        // clang-format on
    };
    Suite *suite = suite_create("gpuwatchd");
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        tcase_set_timeout(cases[i], 120);
        suite_add_tcase(suite, cases[i]);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
