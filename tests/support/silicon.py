"""Edits that give PoCL's work-groups the unit ids of a GPU, and make one unit or one variant go wrong."""

FAULTY_SIZE = 384  # one program serves healthy and faulty runs, since each costs a compilation


def gemm_edit(old, new, **more):
    return {"do": "edit", "old": old, "new": new, **more}


def spoil_where(condition):
    """Flips the last bit of one output of each work-item for which the OpenCL C holds."""
    end = "    unit_leave(units, group_number"
    return gemm_edit(end, f"""if (({condition}) && top + 4 * y < m && left + 4 * x < n)
        ((__global uint *)c)[(top + 4 * y) * n + left + 4 * x] ^= 1;\n{end}""")


def spoil_all_if(macro_test):
    """As a compiler's bug would: every output is wrong in the variants that pass the preprocessor's test."""
    return gemm_edit("sums[r][1] = 0.0f;", f"sums[r][1] =\n#if {macro_test}\n1;\n#else\n0;\n#endif\n")


def four_units(first, step=1):
    """Work-groups go round four units. At FAULTY_SIZE, the second of them is wrong in 37 work-items."""
    unit = f"{first} + {step} * ((get_group_id(1) * get_num_groups(0) + get_group_id(0)) % 4)"
    faulty = f"m == {FAULTY_SIZE} && unit_id() == {first + step} && y * WIDE + x < (top ? 19 : 18)"
    return gemm_edit("return UNIT_UNKNOWN;", f"return {unit};", **{"and": spoil_where(faulty)})
