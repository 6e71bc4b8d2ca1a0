/* The host's side of kernels/exact.cl: three matrices on the device, which it fills from a few
 * repeated lines, poisons, and digests row by row. It moves 32-bit words, so any format will do. */
#pragma once

#include "worker/harness/run.h"

typedef enum RowBuffer {
    BUFFER_A,
    BUFFER_B,
    BUFFER_C,
    BUFFER_LINES_OF_A, /* one period, which the matrix repeats */
    BUFFER_LINES_OF_B,
    BUFFER_WEIGHTS, /* a uint64_t for each word of a row */
    BUFFER_DIGESTS, /* a uint64_t for each row */
    N_ROW_BUFFERS,
} RowBuffer;

typedef struct Rows {
    Session *session;
    uint32_t lanes;
    Kernel fill_down, fill_across, poison, digest;
    Scratch buffers[N_ROW_BUFFERS];
} Rows;

/* A matrix of `rows` x `words`, whose row i is line (i + offset) % period. With `is_across` it is
 * the columns that repeat, from lines laid out as a Pattern's `columns`. */
typedef struct Repetition {
    uint32_t rows, words;
    uint32_t period, offset;
    bool is_across;
} Repetition;

/* Part of the run's start-up. The run owns the result. */
Rows *rows_build(Run *run);

/* Grows the buffer if need be, and writes `data` to it unless that is NULL. */
bool rows_load(Rows *rows, RowBuffer buffer, const void *data, size_t bytes);

/* Poisons the matrix and the digests, and does not wait. */
bool rows_poison(Rows *rows, RowBuffer matrix, uint32_t count, uint32_t words);

/* Waits for the device, so that the host's clock then sees the next launch alone. */
bool rows_fill_a(Rows *rows, Repetition a);

/* Also poisons C, which has A's rows and `c_words` in each. Does not wait; `ret_event` may be NULL.
 */
bool rows_fill_product(Rows *rows, Repetition a, Repetition b, uint32_t c_words,
                       DeviceEvent *ret_event);

/* The first queues the digests of `count` rows, and the second waits for them. */
bool rows_digest(Rows *rows, RowBuffer matrix, uint32_t count, uint32_t words);
bool rows_read_digests(Rows *rows, uint32_t count, uint64_t *out);
