/* Stands in for kernels/gemm_gpu.cl in the tests that are not about kernels. It gives the same bits
 * from the same work-groups, and PoCL compiles and runs it several times as fast. */
__kernel __attribute__((reqd_work_group_size(WIDE, TALL, 1))) void
gemm_gpu(uint m, uint n, uint k, __global const float *restrict a, __global const float *restrict b,
         __global float *restrict c, uint first_row, __global uint *restrict units)
{
    const uint down = first_row / (8 * TALL) + get_group_id(1);
    const size_t top = 8 * (down * TALL + get_local_id(1)), left = 8 * get_global_id(0);
    unit_enter(units, down * get_num_groups(0) + get_group_id(0));
    if (top + 8 <= m && left + 8 <= n) {
        float8 sums[8] = {0};
        for (size_t x = 0; x < k; x++)
#pragma unroll
            for (size_t r = 0; r < 8; r++)
                sums[r] = fma((float8)a[(top + r) * k + x], vload8(0, b + x * n + left), sums[r]);
#pragma unroll
        for (size_t r = 0; r < 8; r++)
            vstore8(sums[r], 0, c + (top + r) * n + left);
    } else
        for (size_t i = top; i < min(top + 8, (size_t)m); i++)
            for (size_t j = left; j < min(left + 8, (size_t)n); j++) {
                float sum = 0;
                for (size_t x = 0; x < k; x++)
                    sum = fma(a[i * k + x], b[x * n + j], sum);
                c[i * n + j] = sum;
            }
    unit_leave(units, down * get_num_groups(0) + get_group_id(0));
}
