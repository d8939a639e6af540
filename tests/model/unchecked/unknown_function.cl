kernel void k(global int *x) {
    x[amd_bitalign(1, 2, 3)] = 1; //~ unchecked: it uses amd_bitalign
}
