int __attribute__((overloadable)) step_of(int i) { return 0; }
int __attribute__((overloadable)) step_of(float x) { return -1; }

kernel void k(global int *x) { //~ unchecked: it uses an overloaded function, or an unknown type
    x[get_global_id(0) + step_of(1)] = 1;
}
