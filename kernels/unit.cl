/* Which physical unit runs a work-group. The host puts this file in front of a kernel, and chooses
 * at most one of these:
 *
 *     -DUNIT_SMID     NVIDIA: the SM's number
 *     -DUNIT_GCN      gfx9 up to gfx90a: SE, SH and CU of HW_ID
 *     -DUNIT_XCC      gfx94x and gfx950: the same, and XCC_ID, since each die numbers its own
 *     -DUNIT_RDNA     gfx10 and later: SE, SA and WGP of HW_ID1
 *
 * AMD's fields stay where the register has them, and the die goes in bits 24 to 27. A compiler that
 * is not the vendor's, such as one that goes through SPIR, gives UNIT_UNKNOWN.
 */

#define UNIT_UNKNOWN 0xffffffffu

/* The argument of s_getreg for the low `bits` bits of a hardware register. */
#define UNIT_REGISTER(number, bits) ((number) | ((bits)-1) << 11)

static inline uint unit_id(void)
{
#if defined(UNIT_SMID) && \
    (defined(__NVPTX__) || defined(__NV_CL_C_VERSION) || defined(cl_nv_pragma_unroll))
    uint sm;
    __asm__ volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
#elif defined(UNIT_GCN) && defined(__AMDGCN__)
    return __builtin_amdgcn_s_getreg(UNIT_REGISTER(4, 16)) & 0xff00;
#elif defined(UNIT_XCC) && defined(__AMDGCN__)
    return (__builtin_amdgcn_s_getreg(UNIT_REGISTER(4, 16)) & 0x7f00) |
           __builtin_amdgcn_s_getreg(UNIT_REGISTER(20, 4)) << 24;
#elif defined(UNIT_RDNA) && defined(__AMDGCN__)
    return __builtin_amdgcn_s_getreg(UNIT_REGISTER(23, 21)) & 0x1d3c00;
#else
    return UNIT_UNKNOWN;
#endif
}

static inline void unit_record(__global uint *slot)
{
#if defined(UNIT_SMID) || defined(UNIT_GCN) || defined(UNIT_XCC) || defined(UNIT_RDNA)
    if (get_local_id(0) == 0 && get_local_id(1) == 0)
        *slot = unit_id();
#endif
}

/* A kernel calls one first and the other last, with a number of its choice for the work-group.
 * Preemption can move a work-group, and one that moved must blame neither unit. */
static inline void unit_enter(__global uint *units, uint group)
{
    unit_record(units + 2 * (size_t)group);
}

static inline void unit_leave(__global uint *units, uint group)
{
    unit_record(units + 2 * (size_t)group + 1);
}
