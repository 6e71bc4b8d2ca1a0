#include "worker/blas/buffers.h"

void buffered_init(Buffered *buffered, const ContenderOps *ops, const Session *session)
{
    *buffered = (Buffered){{.ops = ops, .max_buffer_bytes = session->limits.max_alloc_bytes},
                           .session = *session};
}

bool buffered_check(Buffered *buffered, bool ok, Trouble trouble)
{
    if (ok)
        return true;
    Session *session = &buffered->session;
    if (session_lacks_memory(session))
        trouble = TROUBLE_MEMORY;
    else if (session->error <= CL_INVALID_VALUE && session->error != CL_INVALID_COMMAND_QUEUE &&
             session->error >= CL_INVALID_DEVICE_PARTITION_COUNT)
        trouble =
            TROUBLE_REFUSED; /* the call was at fault; NVIDIA reports a dead queue as invalid */
    session_forget_error(session);
    return CONTENDER_FAIL(&buffered->contender, trouble, "%s", session->error_text);
}

bool buffered_finish(Buffered *buffered, uint64_t start_usec, GemmEvents events, Timings *timings)
{
    const bool ok =
        timings_wait(timings, &buffered->session, start_usec, events.first, events.last);
    clReleaseEvent(events.first);
    clReleaseEvent(events.last);
    return buffered_check(buffered, ok, TROUBLE_EXECUTION);
}

bool buffered_allocate(Contender *contender)
{
    Buffered *buffered = (Buffered *)contender;
    bool ok = true;
    for (Operand operand = 0; ok && operand < N_OPERANDS; operand++) {
        buffered->buffers[operand] =
            session_buffer(&buffered->session, contender_bytes(contender, operand));
        ok = buffered->buffers[operand] != NULL;
    }
    return buffered_check(buffered, ok, TROUBLE_MEMORY);
}

void buffered_release(Contender *contender)
{
    Buffered *buffered = (Buffered *)contender;
    for (Operand operand = 0; operand < N_OPERANDS; operand++) {
        if (buffered->buffers[operand])
            clReleaseMemObject(buffered->buffers[operand]);
        buffered->buffers[operand] = NULL;
    }
}

static bool finish_copy(Buffered *buffered, cl_int code, const char *what, cl_event event)
{
    Session *session = &buffered->session;
    return buffered_check(buffered,
                          session_check(session, code, what) && session_finish(session, event),
                          TROUBLE_EXECUTION);
}

bool buffered_write(Contender *contender, Operand operand, size_t offset, const void *data,
                    size_t bytes)
{
    Buffered *buffered = (Buffered *)contender;
    cl_event event = NULL;
    const cl_int code = clEnqueueWriteBuffer(buffered->session.queue, buffered->buffers[operand],
                                             CL_FALSE, offset, bytes, data, 0, NULL, &event);
    return finish_copy(buffered, code, "clEnqueueWriteBuffer", event);
}

bool buffered_repeat(Contender *contender, Operand operand, size_t offset, size_t bytes)
{
    Buffered *buffered = (Buffered *)contender;
    cl_mem buffer = buffered->buffers[operand];
    cl_event event = NULL;
    const cl_int code = clEnqueueCopyBuffer(buffered->session.queue, buffer, buffer, 0, offset,
                                            bytes, 0, NULL, &event);
    return finish_copy(buffered, code, "clEnqueueCopyBuffer", event);
}

bool buffered_read(Contender *contender, size_t offset, void *data, size_t bytes)
{
    Buffered *buffered = (Buffered *)contender;
    return buffered_check(
        buffered,
        session_read_at(&buffered->session, buffered->buffers[OPERAND_C], offset, data, bytes),
        TROUBLE_EXECUTION);
}
