// Multiplies a column-major ELLPACK matrix, padded with negative column indices, by a vector.
typedef float real;

__kernel void ell_matvec(const int nRows, const int maxNnzPerRow, const int pitch,
                         __global const int *colIndices, __global const real *entries,
                         __global const real *vec, __global real *out, const int outOffset)
{
    for (int r = get_global_id(0); r < nRows; r += get_global_size(0))
    {
        real sum = 0;
        for (int s = 0; s < maxNnzPerRow; s++)
        {
            const int e = s * pitch + r;
            const int c = colIndices[e];
            if (c >= 0)
                sum += entries[e] * vec[c];
        }
        out[outOffset + r] = sum;
    }
}
