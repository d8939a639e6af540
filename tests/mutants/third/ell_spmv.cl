// Sparse matrix times vector in column-major ELLPACK form, where a negative column marks padding.
#define FPTYPE float

__kernel void
spmv_ell_kernel(__global const FPTYPE * restrict val,
                __global const int * restrict cols,
                __global const FPTYPE * restrict vec,
                const int dim, const int maxRowLen,
                __global FPTYPE * restrict out)
{
    int t = get_global_id(0);

    if (t < dim)
    {
        FPTYPE result = 0.0f;
        for (int i = 0; i < maxRowLen; i++)
        {
            int ind = i * dim + t;
            int c = cols[ind];
            if (c >= 0 && c < dim)
                result += val[ind] * vec[c];
        }
        out[t] = result;
    }
}
