/* Who a process is. */
#include "suites.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "sysinfo/process.h"

#include <pwd.h>
#include <sys/prctl.h>

#define UID "2c48913c-b29f-11e7-9350-020968147796"
#define UID_FOR_SYSTEMD "2c48913c_b29f_11e7_9350_020968147796"
#define STATIC_UID "0123456789abcdef0123456789abcdef"
#define ID "9bca8d63d5fa610783847915bcff0ecac1273e5b4bed3f6fa1b07350e0135961"
#define SHORT_ID "9bca8d63d5fa"

static const struct {
    const char *cgroups, *pod_uid, *container_id;
    uint64_t slurm_job;
} cases[] = {
    {"0::/kubepods/burstable/pod" UID "/" ID "\n", UID, SHORT_ID, 0},
    {"1:name=systemd:/\n4:memory:/kubepods/pod" STATIC_UID "/crio-" ID, STATIC_UID, SHORT_ID, 0},
    {"0::/kubepods.slice/kubepods-pod" UID_FOR_SYSTEMD ".slice/docker-" ID ".scope", UID, SHORT_ID,
     0},
    {"0::/../../kubepods-besteffort-pod" UID_FOR_SYSTEMD ".slice/cri-containerd-" ID ".scope", UID,
     SHORT_ID, 0},
    {"3:pids:/system.slice/containerd.service/kubepods-pod" UID_FOR_SYSTEMD
     ".slice:cri-containerd:" ID,
     UID, SHORT_ID, 0},
    {"0::/../../pod" UID "/" ID "/kubepods/pod" STATIC_UID "/slurm/job_1", UID, SHORT_ID, 0},
    {"0::/system.slice/slurmstepd.scope/job_123/step_0/user/task_0", "", "", 123},
    {"7:freezer:/slurm_n1/uid_1000/job_9/step_batch/job_8\n0::/system.slice/slurmd.service", "", "",
     9},
    {"0::/user.slice/user-1000.slice/user@1000.service/slurm/job_5/pod" UID, "", "", 0},
    {"0::/system.slice/job_5/podman-" ID ".scope", "", "", 0},
    {"0::/kubepods/pod2c48913c/" ID, "", "", 0},
    {"", "", "", 0},
};

START_TEST(a_cgroup_names_its_pod_or_its_slurm_job)
{
    ProcessFacts facts = {0};
    process_read_cgroups(cases[_i].cgroups, &facts);
    ck_assert_str_eq(facts.pod_uid, cases[_i].pod_uid);
    ck_assert_str_eq(facts.container_id, cases[_i].container_id);
    ck_assert_uint_eq(facts.slurm_job, cases[_i].slurm_job);
}

/* Check runs each test in a process of its own, which has only just started. */
START_TEST(a_real_process_is_described_whatever_it_calls_itself)
{
    ck_assert_int_eq(prctl(PR_SET_NAME, "a) 1 2\n\x1b\xff"), 0);
    ProcessFacts facts;
    ck_assert(process_describe("/proc", (uint32_t)getpid(), &facts));
    ck_assert_str_eq(facts.name, "a) 1 2  ?");
    const struct passwd *user = getpwuid(getuid());
    ck_assert(text_equal(facts.user, format_u64(getuid()).text) ||
              text_equal(facts.user, user->pw_name));
    ck_assert_uint_lt(clock_usec(CLOCK_BOOTTIME) - facts.started_usec, USEC_PER_MINUTE);
    ck_assert(!process_describe("/proc", INT32_MAX, &facts) && !*facts.name);
}

TCase *process_tests(void)
{
    TCase *tests = tcase_create("process");
    tcase_add_loop_test(tests, a_cgroup_names_its_pod_or_its_slurm_job, 0, ARRAY_SIZE(cases));
    tcase_add_test(tests, a_real_process_is_described_whatever_it_calls_itself);
    return tests;
}
