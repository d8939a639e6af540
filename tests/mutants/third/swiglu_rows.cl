// Gated SiLU on two row-strided inputs, with offsets and strides counted in elements.
static inline float silu_f32(float v) {
    return v / (1.0f + exp(-v));
}

kernel void kernel_swiglu(
        global const float * gate, int gate_offset, int gate_stride,
        global const float * up,   int up_offset,   int up_stride,
        global       float * dst,  int dst_offset,
        int ncols, int nrows) {
    const int i0 = get_global_id(0);
    const int i1 = get_global_id(1);

    if (i0 >= ncols || i1 >= nrows) {
        return;
    }

    const float g = gate[gate_offset + i1*gate_stride + i0];
    const float u = up[up_offset + i1*up_stride + i0];

    dst[dst_offset + i1*ncols + i0] = silu_f32(g)*u;
}
