#include "worker/probes/gemm/implementation.h"

bool implementation_plan(Implementation *self, Product product)
{
    session_forget_error(&self->session);
    self->product = product;
    self->k_stride = product.shape.k;
    return self->plan(self);
}

size_t implementation_bytes(const Implementation *self, Operand operand)
{
    const Shape shape = self->product.shape;
    const Format format = self->product.format;
    if (operand == OPERAND_C)
        return (size_t)shape.m * shape.n * format_sum_bytes(format);
    return (size_t)(operand == OPERAND_A ? shape.m : shape.n) * self->k_stride *
           format_bytes(format);
}

uint64_t implementation_total_bytes(const Implementation *self)
{
    uint64_t bytes = self->scratch_bytes;
    for (Operand operand = 0; operand < N_OPERANDS; operand++)
        bytes += implementation_bytes(self, operand);
    return bytes;
}

bool implementation_allocate(Implementation *self)
{
    for (Operand operand = 0; operand < N_OPERANDS && session_ok(&self->session); operand++)
        self->buffers[operand] =
            session_buffer(&self->session, implementation_bytes(self, operand));
    return session_ok(&self->session);
}

void implementation_release(Implementation *self)
{
    for (Operand operand = 0; operand < N_OPERANDS; operand++) {
        session_release_buffer(&self->session, self->buffers[operand]);
        self->buffers[operand] = NULL;
    }
}

bool implementation_multiply(Implementation *self, uint32_t count, Timings *timings)
{
    Session *session = &self->session;
    Gemm *gemm = self->gemm;
    if (gemm && !units_prepare(&gemm->units, gemm_work_groups(gemm, self->product.shape)))
        return false;
    const uint32_t untimed = count > 1;
    AUTO_TIMINGS Timings all = {0};
    AUTO_BATCH Batch batch = batch_begin(session);
    bool ok = (!untimed || self->enqueue(self)) && session_mark(session, &batch.first);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = self->enqueue(self);
    if (!ok || !session_mark(session, &batch.last) || !batch_end(&batch, &all))
        return false;
    timings_add(timings, *all.device_seconds / count, *all.host_seconds / (count + untimed));
    return !gemm || units_collect(&gemm->units);
}
