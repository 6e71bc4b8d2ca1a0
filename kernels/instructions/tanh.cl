/* The special function unit's tanh, on consecutive mantissas from the float in inputs[0]. */
TEST
{
    const uint first = inputs[0];
    EACH_ROUND {
        const uint bits = (first & 0xff800000) | ((first + round * LANES + lane) & 0x7fffff);
        note(trace, as_uint(approximate_tanh(as_float(bits))));
    }
}
