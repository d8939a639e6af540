// The CUDA kernels of the examples. scripts/ptx compiles them to kernels.ptx.

__device__ size_t thread_number() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" __global__ void nothing() {}

extern "C" __global__ void affine(unsigned *data, size_t count, unsigned factor, unsigned term) {
    size_t at = thread_number();
    if (at < count) data[at] = data[at] * factor + term;
}

extern "C" __global__ void histogram(const unsigned char *values, size_t count, unsigned *bins) {
    size_t at = thread_number();
    if (at < count) atomicAdd(&bins[values[at]], 1);
}

extern "C" __global__ void churn(unsigned *values, size_t count, unsigned rounds) {
    size_t at = thread_number();
    if (at >= count) return;
    unsigned value = values[at];
    for (unsigned round = 0; round < rounds; round++) value = (value ^ value >> 7) * 2654435761u + 1;
    values[at] = value;
}

// The largest factor asks for the greater of the two values.
extern "C" __global__ void blend(const unsigned *a, size_t a_stride, unsigned *b, size_t b_stride,
                                 unsigned rows, unsigned columns, unsigned factor, unsigned term) {
    size_t x = thread_number(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= columns || y >= rows) return;
    unsigned value = a[y * a_stride + x] + term, *to = &b[y * b_stride + x];
    *to = factor == ~0u ? max(*to, value) : *to * factor + value;
}
