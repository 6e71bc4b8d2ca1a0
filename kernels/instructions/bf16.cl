/* fp32 to bf16, two at a time. */
TEST
{
    EACH_ROUND
        note(trace, to_bf16_pair(as_float(OPERAND(0)), as_float(OPERAND(1))));
}
