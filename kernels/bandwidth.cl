/* STREAM's four loops and a dot product, in fp32:
 *
 *     copy  c = a        mul  b = s * c        add  c = a + b        triad  a = fma(s, c, b)
 *
 * One work-group handles one row of ROW floats, and its LANES work-items take turns along it, one
 * vector of WIDTH at a time. Every operation is correctly rounded, so the host can predict each
 * bit.
 *
 * The dot product gives one sum a row, in a fixed order that the host repeats. There are
 * S = CHAINS * LANES * WIDTH slots. Slot t adds a[x] * b[x] for x = t, t + S, ... with fma(), and
 * then the upper half of the slots is added to the lower until one is left. */

#ifndef ROW
#define ROW 4096
#endif
#ifndef LANES
#define LANES 256 /* a power of two: many coalesce on a GPU, 1 streams on a CPU */
#endif
#ifndef WIDTH
#define WIDTH 4 /* 4 is a GPU's widest load; 16 is a CPU's cache line */
#endif
#ifndef CHAINS
#define CHAINS 1 /* independent sums in a work-item, to hide a CPU's fma latency */
#endif

#if WIDTH == 16
typedef float16 Vector;
#else
typedef float4 Vector;
#endif

/* A CPU reads a line before it writes it, unless the store bypasses the cache. STREAM does not
 * count that read, so it would hide part of the bandwidth. */
#if WIDTH == 16 && defined(__clang__)
#define PUT(address, value) __builtin_nontemporal_store(value, address)
#else
#define PUT(address, value) (*(address) = (value))
#endif

#define STEPS (ROW / WIDTH / LANES)
#define ROW_KERNEL __kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void
#define IN __global const Vector *restrict
#define OUT __global Vector *restrict

size_t place(uint step)
{
    return (get_group_id(0) * STEPS + step) * LANES + get_local_id(0);
}

ROW_KERNEL stream_copy(OUT c, IN a)
{
    for (uint step = 0; step < STEPS; step++)
        PUT(c + place(step), a[place(step)]);
}

ROW_KERNEL stream_mul(OUT b, IN c, float s)
{
    for (uint step = 0; step < STEPS; step++)
        PUT(b + place(step), s * c[place(step)]);
}

ROW_KERNEL stream_add(OUT c, IN a, IN b)
{
    for (uint step = 0; step < STEPS; step++)
        PUT(c + place(step), a[place(step)] + b[place(step)]);
}

ROW_KERNEL stream_triad(OUT a, IN b, IN c, float s)
{
    for (uint step = 0; step < STEPS; step++)
        PUT(a + place(step), fma((Vector)s, c[place(step)], b[place(step)]));
}

float fold(Vector slots)
{
#if WIDTH == 16
    const float8 eight = slots.lo + slots.hi;
    const float4 four = eight.lo + eight.hi;
#else
    const float4 four = slots;
#endif
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

/* A sum goes out as its bits in a ulong, to be checked as a row's digest is. */
ROW_KERNEL stream_dot(__global ulong *sums, IN a, IN b)
{
    Vector chains[CHAINS];
#pragma unroll
    for (uint i = 0; i < CHAINS; i++)
        chains[i] = 0;
    for (uint step = 0; step < STEPS; step += CHAINS)
#pragma unroll
        for (uint i = 0; i < CHAINS; i++)
            chains[i] = fma(a[place(step + i)], b[place(step + i)], chains[i]);
#pragma unroll
    for (uint kept = CHAINS / 2; kept > 0; kept /= 2)
#pragma unroll
        for (uint i = 0; i < kept; i++)
            chains[i] += chains[i + kept];

    const uint lane = get_local_id(0);
    Vector sum = chains[0];
#if LANES > 1
    __local Vector partial[LANES];
    for (uint kept = LANES / 2; kept > 0; kept /= 2) {
        if (lane >= kept && lane < 2 * kept)
            partial[lane] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < kept)
            sum += partial[lane + kept];
    }
#endif
    if (lane == 0)
        sums[get_group_id(0)] = as_uint(fold(sum));
}
