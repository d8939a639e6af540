// Blends a layer onto a region of a canvas in screen mode, both given with byte steps and byte offsets.
#define PIXSIZE 4

inline float4 screen(float4 a, float4 b) { return a + b - a * b; }

__kernel void blend_screen(__global const uchar * layerptr, int layer_step, int layer_offset,
                           __global uchar * canvasptr, int canvas_step, int canvas_offset,
                           int rows, int cols, float opacity)
{
    int x = get_global_id(0);
    int y = get_global_id(1);

    if (x < cols && y < rows)
    {
        int layer_index = mad24(y, layer_step, mad24(x, PIXSIZE, layer_offset));
        int canvas_index = mad24(y, canvas_step, mad24(x, PIXSIZE, canvas_offset));

        float4 over = convert_float4(vload4(0, layerptr + layer_index)) / 255.0f;
        float4 under = convert_float4(vload4(0, canvasptr + canvas_index)) / 255.0f;
        float4 result = mix(under, screen(under, over), clamp(opacity * over.w, 0.0f, 1.0f));
        vstore4(convert_uchar4_sat_rte(result * 255.0f), 0, canvasptr + canvas_index);
    }
}
