/* The declaration of every probe. docs/architecture.md shows how to add one. */
#include "model/probe_spec.h"

#include "base/quantity.h"
#include "base/util.h"
#include "model/shapes.h"

/* clang-format off */
#define SIZE(type, min, max) {"size", type, "auto", min, max, "auto"}
#define MATRIX_SIZE SIZE(OPTION_COUNT, 1, 32768)
#define ITERATIONS {"iterations", OPTION_COUNT, "auto", 1, 1000000, "auto"}
#define TILING {"tiling", OPTION_TILING, "auto", .word = "auto"}
#define DURATION(initial) {"duration", OPTION_DURATION, initial, 10 * USEC_PER_MSEC, 7 * USEC_PER_DAY}
#define FORMAT_RATE(format) {format "_gflops", "formats", format, "gflops", "inputs"}
#define LINK_ADVICE "check the links, and what else is using them"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const char *const burn_load_names[N_BURN_LOADS + 1] = {"mixed", "fp32", "matrix", "pulse"};

static const ProbeSpec catalog[PROBE_COMMAND + 1] = {
    [PROBE_CORRECTNESS] = {
        .name = "correctness",
        .summary = "fp32 matrix products, with every bit checked",
        .flags = PROBE_IS_DEFAULT | PROBE_IS_LIGHT | PROBE_IS_TILED,
        .interval = "5m", .timeout = "1m",
        .options = {MATRIX_SIZE, TILING, ITERATIONS,
                    {"duration", OPTION_DURATION, "off", 10 * USEC_PER_MSEC, 10 * USEC_PER_SEC, "off"}},
    },
    [PROBE_THROUGHPUT] = {
        .name = "throughput",
        .summary = "their speed",
        .flags = PROBE_IS_DEFAULT | PROBE_IS_LIGHT | PROBE_IS_TILED | PROBE_RATES_DEVICE,
        .interval = "15m", .timeout = "2m",
        .options = {MATRIX_SIZE, ITERATIONS, TILING,
                    {"tuning", OPTION_DURATION, "20s", 10 * USEC_PER_MSEC, USEC_PER_MINUTE, "off"}},
        .rates = {{"gflops"}},
        .lists = {{"tilings", {"tiling"}}},
    },
    [PROBE_PRECISION] = {
        .name = "precision",
        .summary = "every number format, on the matrix engines",
        .flags = PROBE_IS_LIGHT,
        .interval = "1h", .timeout = "2m",
        .options = {MATRIX_SIZE, ITERATIONS},
        .rates = {FORMAT_RATE("bf16"), FORMAT_RATE("fp16"), FORMAT_RATE("tf32"), FORMAT_RATE("fp32"),
                  FORMAT_RATE("fp64"), FORMAT_RATE("int8"), FORMAT_RATE("fp8_ocp"),
                  FORMAT_RATE("fp8_fnuz")},
        .lists = {{"formats", {"format"}}},
    },
    [PROBE_INSTRUCTIONS] = {
        .name = "instructions", .aliases = {"sdc"},
        .summary = "the instructions that a matrix product hardly uses",
        .flags = PROBE_IS_LIGHT | PROBE_HAS_LONG_TEST,
        .interval = "30m", .timeout = "2m",
        .options = {SIZE(OPTION_COUNT, 1, 8192), ITERATIONS},
        .lists = {{"tests", {"name"}}},
    },
    [PROBE_BANDWIDTH] = {
        .name = "bandwidth", .aliases = {"hbm"},
        .summary = "the speed of the device's memory",
        .flags = PROBE_IS_LIGHT | PROBE_QUALIFIES_WHOLE,
        .interval = "1h", .timeout = "2m",
        .options = {SIZE(OPTION_BYTES, 64 * KIB, 16 * GIB), ITERATIONS},
        .rates = {{"triad_gb_per_second"}, {"copy_gb_per_second"}, {"mul_gb_per_second"},
                  {"add_gb_per_second"}, {"dot_gb_per_second"}},
    },
    [PROBE_TRANSFER] = {
        .name = "transfer",
        .summary = "copies to and from the host, and between devices",
        .scope = SCOPE_WITH_PEERS,
        .flags = PROBE_IS_LIGHT | PROBE_ONLY_COPIES | PROBE_RUNS_NEAR_DEVICE,
        .interval = "1h", .timeout = "2m",
        .options = {SIZE(OPTION_BYTES, 64 * KIB, 4 * GIB), ITERATIONS},
        .rates = {{"host_to_device_gb_per_second"}, {"device_to_host_gb_per_second"},
                  {"bidirectional_gb_per_second"},
                  {"slowest_peer_gb_per_second", "peers", NULL, "gb_per_second"}},
        .lists = {{"peers", {"device"}}},
        .slow_advice = LINK_ADVICE,
    },
    [PROBE_MEMORY] = {
        .name = "memory",
        .summary = "test patterns over the free memory",
        .flags = PROBE_QUALIFIES_WHOLE,
        .interval = "off", .timeout = "10m",
        .options = {SIZE(OPTION_BYTES, 64 * KIB, 1024 * GIB), {"percent", OPTION_COUNT, "90", 1, 100}},
    },
    [PROBE_GEMM] = {
        .name = "gemm",
        .summary = "our kernels and the vendor's library, at shapes that training uses",
        .interval = "off", .timeout = "10m",
        .options = {SIZE(OPTION_COUNT, 1, MAX_SHAPE_LENGTH), ITERATIONS,
                    {"shapes", OPTION_SHAPES, "auto", .word = "auto"}},
        .rates = {{"gflops", .condition = "inputs"}, {"library_gflops", .condition = "inputs"}},
        .lists = {{"shapes", {"shape"}}},
    },
    [PROBE_ATTENTION] = {
        .name = "attention", .aliases = {"fa"},
        .summary = "fused attention, forward and backward",
        .flags = PROBE_QUALIFIES_WHOLE,
        .interval = "off", .timeout = "5m",
        .options = {SIZE(OPTION_COUNT, 1, 65536), ITERATIONS},
        .rates = {{"gflops"}, {"backward_gflops"}},
        .lists = {{"cases", {"head_size", "causal"}}},
    },
    [PROBE_LLM] = {
        .name = "llm",
        .summary = "a language model's prefill and decode",
        .flags = PROBE_QUALIFIES_WHOLE,
        .interval = "off", .timeout = "10m",
        .options = {SIZE(OPTION_LLM_SHAPE, 0, 0), ITERATIONS},
        .rates = {{"decode_tokens_per_second"}, {"prefill_tokens_per_second"}},
    },
    [PROBE_BURN] = {
        .name = "burn",
        .summary = "minutes of checked products on every device at once",
        .flags = PROBE_IS_NOT_IN_ALL | PROBE_IS_TILED | PROBE_FILLS_DURATION | PROBE_STARTS_TOGETHER,
        .interval = "off", .timeout = "2m",
        .options = {MATRIX_SIZE, {"iterations", OPTION_COUNT, "auto", 1, UINT32_MAX, "auto"}, TILING,
                    DURATION("10m"), {"load", OPTION_CHOICE, "mixed", .choices = burn_load_names}},
        .rates = {{"gflops", .condition = "load"}, {"matrix_gflops", .condition = "load"}},
    },
    [PROBE_ALLREDUCE] = {
        .name = "allreduce", .aliases = {"rccl", "nccl"},
        .summary = "a sum across all the devices",
        .scope = SCOPE_ALL_DEVICES,
        .flags = PROBE_QUALIFIES_WHOLE,
        .interval = "off", .timeout = "5m",
        .options = {SIZE(OPTION_BYTES, 4 * KIB, 8 * GIB), ITERATIONS},
        .rates = {{"bus_gb_per_second"}},
        .lists = {{"sizes", {"bytes"}}},
        .slow_advice = LINK_ADVICE,
    },
    [PROBE_RDMA] = {
        .name = "rdma", .weak_alias = "ib",
        .summary = "RDMA writes on each port and between adapters, through perftest",
        .scope = SCOPE_HOST,
        .flags = PROBE_NEEDS_IDLE_NODE,
        .interval = "off", .timeout = "10m",
        .options = {{"size", OPTION_BYTES, "1MiB", KIB, GIB},
                    {"duration", OPTION_DURATION, "2s", USEC_PER_SEC, USEC_PER_HOUR}},
        .rates = {{"loopback_gb_per_second"}, {"between_adapters_gb_per_second"}},
        .lists = {{"ports", {"port", "peer"}}},
        .slow_advice = "check the slowest port's cable and PCIe link, and what else is using it",
    },
    [PROBE_STORAGE] = {
        .name = "storage", .aliases = {"fio"},
        .summary = "a folder's disk, through fio",
        .scope = SCOPE_HOST,
        .flags = PROBE_NEEDS_IDLE_NODE,
        .interval = "off", .timeout = "5m",
        .options = {{"directory", OPTION_PATH}, {"size", OPTION_BYTES, "256MiB", MIB, 1024 * GIB},
                    DURATION("2s")},
        .rates = {{"sequential_read_gb_per_second"}, {"sequential_write_gb_per_second"},
                  {"random_read_iops"}, {"random_write_iops"}},
        .lists = {{"jobs", {"name"}}},
        .slow_advice = "check the disk, and what else is using it",
    },
    [PROBE_CLUSTER] = {
        .name = "cluster",
        .summary = "started on many nodes: their GPUs, and the links between them",
        .scope = SCOPE_CLUSTER,
        .flags = PROBE_IS_NOT_IN_ALL,
        .interval = "off", .timeout = "5m",
        .options = {{"size", OPTION_BYTES, "256MiB", 4 * KIB, 8 * GIB},
                    {"iterations", OPTION_COUNT, "10", 1, 1000000},
                    {"min_percent", OPTION_COUNT, "70", 1, 99, "off"}},
        .rates = {{"bus_gb_per_second"}},
        .lists = {{"nodes", {"rank"}}, {"tests", {"test", "port"}}},
    },
    [PROBE_COMMAND] = {.name = "command", .scope = SCOPE_HOST, .flags = PROBE_IS_EXTERNAL},
};
/* clang-format on */

const ProbeSpec *probe_spec(ProbeId probe)
{
    return &catalog[MIN(probe, PROBE_COMMAND)];
}
