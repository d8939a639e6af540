kernel void k(global int *x) {
    x[get_global_id(0) + CLK_sRGBA] = 1; //~ unchecked: it uses CLK_sRGBA
}
