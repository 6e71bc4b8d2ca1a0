/* One step of a ring all-reduce, over the chunk of `count` words that starts at `first`:
 *
 *     output[first + i] = inbox[i] + input[offset + first + i]
 *
 * The inbox holds the sum over the ranks that the chunk has passed so far. */
__kernel void ring_add(__global float *restrict output, __global const float *restrict inbox,
                       __global const float *restrict input, uint first, uint count, uint offset)
{
    const size_t i = get_global_id(0);
    if (i < count)
        output[first + i] = inbox[i] + input[offset + (first + i)];
}
