/* Keeps 128 values alive in each lane. Each round can be undone, so an error lasts to the end. */
#define REGISTERS 128

TEST
{
    uint values[REGISTERS];
#pragma unroll
    for (uint i = 0; i < REGISTERS; i++)
        values[i] = i == 0 ? inputs[lane] : values[i - 1] + 2 * inputs[lane] + 1;
#pragma unroll 1
    EACH_ROUND {
        const uint key = OPERAND(1);
#pragma unroll
        for (uint i = 0; i < REGISTERS; i++)
            values[i] = rotate(values[i], 5u) + (values[(i + 1) % REGISTERS] ^ key);
    }
#pragma unroll
    for (uint i = 0; i < REGISTERS; i++)
        note(trace, values[i]);
}
