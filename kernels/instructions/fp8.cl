/* fp32 to e4m3, two at a time and saturating, and back. */
TEST
{
    EACH_ROUND {
        note(trace, to_fp8_pair(as_float(OPERAND(0)), as_float(OPERAND(1))));
        note(trace, as_uint(from_fp8(OPERAND(2))));
    }
}
