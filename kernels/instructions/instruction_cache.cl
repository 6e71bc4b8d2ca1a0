/* Straight-line code of some 100 KiB, in which every step has a constant of its own. A CPU's
 * compiler would take many seconds over that, so it stays a loop on all but NVIDIA's and AMD's. */
#define BLOCKS 32
#define STEPS 64

#if defined(IS_PTX) || defined(__AMDGCN__)
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("nounroll")
#endif

TEST
{
    EACH_ROUND {
        uint x = OPERAND(0);
        UNROLL
        for (uint block = 0; block < BLOCKS; block++) {
            UNROLL
            for (uint step = 0; step < STEPS; step++)
                x = (x ^ x >> 15) * ((block * STEPS + step + 1) * 0x9e3779b1u | 1);
            note(trace, x);
        }
    }
}
