/* Atomic fp32 additions of small integers, whose totals do not depend on their order: on 4 words in
 * even rounds, and spread over LANES words in odd ones. */
TEST
{
    EACH_ROUND {
        atomic_xchg(&scratch[lane], 0);
        barrier(CLK_GLOBAL_MEM_FENCE);
        add_float(&scratch[OPERAND(1) % (round % 2 ? LANES : 4)], (float)(OPERAND(0) >> 16));
        barrier(CLK_GLOBAL_MEM_FENCE);
        note(trace, atomic_or(&scratch[lane], 0));
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
