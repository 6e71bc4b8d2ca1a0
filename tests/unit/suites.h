/* The unit tests that need no device, one test case a file. */
#pragma once

#include <check.h>

TCase *base_tests(void);
TCase *cluster_tests(void);
TCase *compare_tests(void);
TCase *job_error_tests(void);
TCase *job_tests(void);
TCase *process_tests(void);
TCase *link_tests(void);
TCase *model_tests(void);
TCase *notice_tests(void);
TCase *pattern_tests(void);
TCase *format_tests(void);
TCase *query_guard_tests(void);
TCase *rdma_port_tests(void);
TCase *reading_plan_tests(void);
TCase *minimums_tests(void);
TCase *settings_tests(void);
TCase *inventory_tests(void);
TCase *relocation_tests(void);
TCase *recurrence_tests(void);
TCase *verdict_tests(void);
TCase *visible_tests(void);
TCase *when_tests(void);
TCase *window_tests(void);
TCase *speed_tests(void);
TCase *hardware_tests(void);
TCase *kernel_line_tests(void);
TCase *kernel_log_tests(void);
TCase *port_tests(void);
TCase *preflight_tests(void);
TCase *between_jobs_tests(void);
TCase *redact_tests(void);
TCase *multi_device_tests(void);
TCase *sensor_tests(void);
TCase *service_tests(void);
TCase *store_tests(void);
TCase *record_tests(void);

#define ck_assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
