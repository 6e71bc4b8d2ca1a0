#include "worker/verify/rows.h"

#include "worker/harness/sources.h"

#define GPU_LANES 64

static void rows_free(void *object)
{
    Rows *rows = object;
    for (RowBuffer buffer = 0; buffer < N_ROW_BUFFERS; buffer++)
        scratch_clear(&rows->buffers[buffer]);
    free(rows);
}

Rows *rows_build(Run *run)
{
    Rows *rows = run_own(run, xcalloc(1, sizeof *rows), rows_free);
    rows->session = run->session;
    rows->lanes = session_lanes(run->session, GPU_LANES, sizeof(uint64_t));
    AUTO_FREE char *options = xasprintf("-DLANES=%u", rows->lanes);
    Program program = run_build(run, kernel_source_exact, options);
    rows->fill_down = run_kernel(run, program, "fill_a");
    rows->fill_across = run_kernel(run, program, "fill_b");
    rows->poison = run_kernel(run, program, "poison");
    rows->digest = run_kernel(run, program, "digest");
    return session_ok(run->session) ? rows : NULL;
}

bool rows_load(Rows *rows, RowBuffer buffer, const void *data, size_t bytes)
{
    return scratch_reserve(&rows->buffers[buffer], rows->session, bytes) &&
           (!data || session_write(rows->session, rows->buffers[buffer].memory, data, bytes));
}

static bool launch(Rows *rows, Kernel kernel, uint32_t count, const KernelArg *args, size_t n_args,
                   DeviceEvent *ret_event)
{
    const Grid grid = {.groups = {count, 1}, .local = {rows->lanes, 1}};
    return session_launch(rows->session, kernel, args, n_args, grid, ret_event);
}

bool rows_poison(Rows *rows, RowBuffer matrix, uint32_t count, uint32_t words)
{
    const KernelArg args[] = {ARG_UINT(words), ARG_BUFFER(rows->buffers[matrix].memory),
                              ARG_BUFFER(rows->buffers[BUFFER_DIGESTS].memory)};
    return launch(rows, rows->poison, count, args, ARRAY_SIZE(args), NULL);
}

static bool fill(Rows *rows, RowBuffer matrix, RowBuffer lines, Repetition how,
                 DeviceEvent *ret_event)
{
    const KernelArg args[] = {ARG_UINT(how.words), ARG_UINT(how.period), ARG_UINT(how.offset),
                              ARG_BUFFER(rows->buffers[lines].memory),
                              ARG_BUFFER(rows->buffers[matrix].memory)};
    return launch(rows, how.is_across ? rows->fill_across : rows->fill_down, how.rows, args,
                  ARRAY_SIZE(args), ret_event);
}

bool rows_fill_a(Rows *rows, Repetition a)
{
    DeviceEvent filled;
    return fill(rows, BUFFER_A, BUFFER_LINES_OF_A, a, &filled) &&
           session_finish(rows->session, filled);
}

bool rows_fill_product(Rows *rows, Repetition a, Repetition b, uint32_t c_words,
                       DeviceEvent *ret_event)
{
    return rows_poison(rows, BUFFER_C, a.rows, c_words) &&
           fill(rows, BUFFER_A, BUFFER_LINES_OF_A, a, NULL) &&
           fill(rows, BUFFER_B, BUFFER_LINES_OF_B, b, ret_event);
}

bool rows_digest(Rows *rows, RowBuffer matrix, uint32_t count, uint32_t words)
{
    const KernelArg args[] = {ARG_UINT(words), ARG_BUFFER(rows->buffers[matrix].memory),
                              ARG_BUFFER(rows->buffers[BUFFER_WEIGHTS].memory),
                              ARG_BUFFER(rows->buffers[BUFFER_DIGESTS].memory)};
    return launch(rows, rows->digest, count, args, ARRAY_SIZE(args), NULL);
}

bool rows_read_digests(Rows *rows, uint32_t count, uint64_t *out)
{
    return session_read(rows->session, rows->buffers[BUFFER_DIGESTS].memory, out,
                        count * sizeof *out);
}
