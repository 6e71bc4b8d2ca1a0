/* An int8 matrix instruction after a modulo, an fma or a load, in a seeded order, each fed by the
 * one before. All lanes take the order from lane 0's operands. */
TEST
{
    uint x = inputs[lane];
    EACH_ROUND {
        const uint y = OPERAND(1), kind = inputs[round * OPERANDS * LANES] % 3;
        const float whole = (float)(y >> 20);
        x += kind == 0   ? x % (y >> 12 | 1)
             : kind == 1 ? as_uint(fma(whole, whole, (float)(x >> 12)))
                         : inputs[x % n_inputs];
        const uint2 sums = multiply_bytes(x, OPERAND(2), lane, shared);
        note(trace, sums.x);
        note(trace, sums.y);
        x += sums.x ^ sums.y << 12;
    }
}
