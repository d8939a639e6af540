// launch 64 in groups of 32
kernel void word_among_bytes(global const uint *x, global uint *y) {
    global const uchar *bytes = (global const uchar *)x;
    y[get_global_id(0)] = *(global const uint *)(bytes + 2); //~ suspect misaligned, proven misaligned
}
