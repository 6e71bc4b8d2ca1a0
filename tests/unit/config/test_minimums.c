#include "suites.h"

#include "config/minimums_file.h"
#include "model/probe.h"

#include <string.h>
#include <sys/mman.h>

static bool read_text(Minimums *minimums, const char *text, Error *error)
{
    AUTO_CLOSE int fd = memfd_create("minimums", MFD_CLOEXEC);
    ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return minimums_read_file(minimums, path, error);
}

/* 0 if none applies. */
static double floor_of(const Minimums *minimums, const char *model, ProbeId probe, size_t rate,
                       const char *values)
{
    DeviceFacts facts = {.compute_units = strstr(model, "CPX") ? 38 : 304};
    TEXT_COPY(facts.name, model);
    TEXT_COPY(facts.parent, strstr(model, "MIG") ? "GPU-1" : "");
    AUTO_RESULT Result result = {.values = json_loads(values, 0, NULL)};
    ck_assert_ptr_nonnull(result.values);
    AUTO_JSON json_t *known = minimums_conditions_of(probe, rate, &result, &facts);
    const MinimumMatch match = minimums_find(minimums, probe, rate, known, &facts);
    return match.applies ? match.minimum->value : 0;
}

static const char *const alike[] = {
    "[H100 80GB]\nbandwidth.triad_gb_per_second = 1905.5 if size >= 1MiB\n",
    ("\xef\xbb\xbf# floors\r\n\r\n[ h100 80gb ] ; SXM\r\n"
     "\tHBM.Triad_GB_per_second=1905.5 IF Size>=1MiB # x"),
    "[H100\u00a080GB]\nbandwidth.triad_gb_per_second : 1905.50\tif\tsize >=1048576\n",
};

START_TEST(floors_as_people_save_them_read_alike)
{
    Minimums minimums = {0};
    Error error = {""};
    ck_assert_msg(read_text(&minimums, alike[_i], &error), "%s", error.text);
    const char *name = "NVIDIA H100 80GB HBM3";
    ck_assert_double_eq(floor_of(&minimums, name, PROBE_BANDWIDTH, 0, "{\"size\": 1048576}"),
                        1905.5);
    ck_assert_double_eq(floor_of(&minimums, name, PROBE_BANDWIDTH, 0, "{\"size\": 1048575}"), 0);
    minimums_clear(&minimums);
}

static const char *const refused[][2] = {
    {"[H100]\nbandwith.copy_gb_per_second = 1",
     ":2: there is no rate \"bandwith.copy_gb_per_second\"; did you mean "
     "bandwidth.copy_gb_per_second?"},
    {"[H100]\ntriad_gb_per_second = 1", "did you mean bandwidth.triad_gb_per_second?"},
    {"throughput.gflops = 1", "goes under a part of a GPU's name"},
    {"[H100*]\nthroughput.gflops = 1", "no quotes or wildcards"},
    {"[H100]\nthroughput.gflops = 1,905", "plain number of GFLOP/s"},
    {"[H100]\nthroughput.gflops = -1", "plain number"},
    {"[H100]\nthroughput.gflops =", "plain number"},
    {"[H100]\nthroughput.gflops = 29 TFLOP/s", "a floor is in GFLOP/s"},
    {"[H100]\nthroughput.gflops = 29 250", "not \"250\""},
    {"[H100]\nthroughput.gflops = 1 if", "there is no condition"},
    {"[H100]\nthroughput.gflops = 1 if gpus >= 8", "no condition \"gpus\"; use one of backend"},
    {"[H100]\nthroughput.gflops = 1 if devices = 8", "as devices >= NUMBER"},
    {"[H100]\nthroughput.gflops = 1 if library == x", "as library = WORD"},
    {"[H100]\nthroughput.gflops = 1 if size >= 1 or size >= 2", "expected \"and\""},
    {"[H100]\nthroughput.gflops = 1\n[h100]\nthroughput.gflops = 2",
     ":4: throughput.gflops is set twice"},
    {"[H100]\nthroughput.gflops = 1 if backend = opncl", "no backend \"opncl\"; use one of opencl"},
    {"# nothing\n[H100]\n", "has no floors"},
};

START_TEST(a_bad_floor_is_refused_with_its_cause)
{
    Minimums minimums = {0};
    Error error;
    ck_assert(!read_text(&minimums, refused[_i][0], &error));
    ck_assert_msg(strstr(error.text, refused[_i][1]), "%s", error.text);
    minimums_clear(&minimums);
}

START_TEST(the_longest_heading_whose_floor_applies_decides)
{
    Minimums minimums = {0};
    Error error;
    ck_assert(read_text(
        &minimums,
        "[H100 PCIe]\nthroughput.gflops = 20\n[*]\nthroughput.gflops = 1\n"
        "[H100]\nthroughput.gflops = 30\nburn.gflops = 25\n[H100 NVL]\nthroughput.gflops = off\n"
        "[L4]\nthroughput.gflops = 9\n[L40S]\nthroughput.gflops = 40 if backend = cuda\n"
        "[MIG 1g]\nthroughput.gflops = 3\n",
        &error));
    static const struct {
        const char *model;
        double floor;
    } cases[] = {{"NVIDIA H100 PCIe", 20}, {"NVIDIA H100 80GB", 30}, {"NVIDIA H100 NVL", 0},
                 {"NVIDIA L4", 9},         {"NVIDIA L40S", 1},       {"H100 MIG 1g.10gb", 3},
                 {"H100 MIG 2g.20gb", 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_double_eq(floor_of(&minimums, cases[i].model, PROBE_THROUGHPUT, 0, "{}"),
                            cases[i].floor);
    ck_assert_double_eq(floor_of(&minimums, "NVIDIA H100 PCIe", PROBE_BURN, 0, "{}"), 25);
    minimums_clear(&minimums);
}

#define EIGHT "\"devices\": [1, 2, 3, 4, 5, 6, 7, 8]"
#define H100 "NVIDIA H100 80GB HBM3"
#define MI300X "AMD Instinct MI300X"

static const struct {
    const char *model;
    ProbeId probe;
    size_t rate;
    const char *values;
    double floor;
} shipped[] = {
    {H100, PROBE_BANDWIDTH, 1, "{}", 1905},
    {"NVIDIA GH200 480GB", PROBE_BANDWIDTH, 1, "{}", 0},
    {"NVIDIA RTX A4000", PROBE_BANDWIDTH, 1, "{}", 0},
    {H100, PROBE_THROUGHPUT, 0, "{}", 0},
    {H100, PROBE_ALLREDUCE, 0, "{\"backend\": \"nccl\", \"size\": 8589934592, " EIGHT "}", 460},
    {H100, PROBE_ALLREDUCE, 0, "{\"backend\": \"nccl\", \"size\": 268435456, " EIGHT "}", 0},
    {H100, PROBE_ALLREDUCE, 0, "{\"backend\": \"cuda\", \"size\": 8589934592, " EIGHT "}", 0},
    {H100, PROBE_ALLREDUCE, 0, "{\"backend\": \"nccl\", \"size\": 8589934592, \"devices\": [1, 2]}",
     0},
    {"NVIDIA H200", PROBE_TRANSFER, 0, "{\"size\": 67108864}", 48},
    {"NVIDIA H200 NVL", PROBE_TRANSFER, 0, "{\"size\": 67108864}", 0},
    {MI300X, PROBE_GEMM, 1,
     "{\"library\": \"hipBLASLt 0.10\", \"format\": \"fp8_fnuz\", \"size\": 8192}", 981000},
    {MI300X, PROBE_GEMM, 1, "{\"library\": \"hipBLASLt\", \"format\": \"bf16\", \"size\": 8192}",
     552000},
    {MI300X, PROBE_GEMM, 1, "{\"library\": \"CLBlast\", \"format\": \"bf16\", \"size\": 8192}", 0},
    {MI300X, PROBE_GEMM, 0, "{\"library\": \"hipBLASLt\", \"format\": \"bf16\", \"size\": 8192}",
     0},
    {MI300X " CPX", PROBE_BANDWIDTH, 0, "{}", 0},
};

START_TEST(a_published_floor_applies_only_to_a_run_like_its_own)
{
    Minimums minimums = {0};
    Error error = {""};
    ck_assert_msg(minimums_read_file(&minimums, SOURCE_DIR "/etc/minimums.conf", &error), "%s",
                  error.text);
    ck_assert_double_eq(floor_of(&minimums, shipped[_i].model, shipped[_i].probe, shipped[_i].rate,
                                 shipped[_i].values),
                        shipped[_i].floor);
    minimums_clear(&minimums);
}

TCase *minimums_tests(void)
{
    TCase *tests = tcase_create("minimums");
    tcase_add_loop_test(tests, floors_as_people_save_them_read_alike, 0, ARRAY_SIZE(alike));
    tcase_add_loop_test(tests, a_bad_floor_is_refused_with_its_cause, 0, ARRAY_SIZE(refused));
    tcase_add_test(tests, the_longest_heading_whose_floor_applies_decides);
    tcase_add_loop_test(tests, a_published_floor_applies_only_to_a_run_like_its_own, 0,
                        ARRAY_SIZE(shipped));
    return tests;
}
