// launch 64 in groups of 32
kernel void float_coordinates(read_only image2d_t in, global float4 *y) {
    const sampler_t sampler = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int i = get_global_id(0);
    y[i] = read_imagef(in, sampler, (float2)(i - 0.5f, 0)); //~ suspect out-of-bounds, proven out-of-bounds
}

// launch 64 in groups of 32
kernel void last_slice(read_only image3d_t in, global float4 *y) {
    int4 sides = get_image_dim(in);
    y[get_global_id(0)] = read_imagef(in, (int4)(0, 0, sides.z, 0)); //~ proven out-of-bounds
}
