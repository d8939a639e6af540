/* What a plain C program gets from the first OpenCL device: the benchmarks' yardstick.
 *
 *   plain_opencl open            lists, opens a context and exits
 *   plain_opencl SIZE...         prints "MEMORY DIRECTION SIZE MEDIAN_US" for each size
 *
 * It declares what it calls, so that it builds where OpenCL's headers are missing. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void *handle;
int clGetPlatformIDs(unsigned, handle *, unsigned *);
int clGetDeviceIDs(handle, uint64_t, unsigned, handle *, unsigned *);
handle clCreateContext(void *, unsigned, handle *, void *, void *, int *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
void *clEnqueueMapBuffer(handle, handle, unsigned, uint64_t, size_t, size_t, unsigned, void *, void *, int *);
int clEnqueueWriteBuffer(handle, handle, unsigned, size_t, size_t, void *, unsigned, void *, void *);
int clEnqueueReadBuffer(handle, handle, unsigned, size_t, size_t, void *, unsigned, void *, void *);
int clFinish(handle);
enum { ALL_DEVICES = 0x7fffffff, READ_WRITE = 1, ALLOC_HOST_PTR = 16, MAP_READ_WRITE = 3, SAMPLES = 21 };

static void check(int status) {
    if (status) {
        fprintf(stderr, "plain_opencl: OpenCL error %d\n", status);
        exit(1);
    }
}

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    handle platform, device;
    int status;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, ALL_DEVICES, 1, &device, NULL));
    handle context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    if (argc < 2 || !strcmp(argv[1], "open"))
        return 0;

    size_t largest = 1;
    for (int i = 1; i < argc; i++)
        if ((size_t)atoll(argv[i]) > largest)
            largest = atoll(argv[i]);
    handle queue = clCreateCommandQueue(context, device, 0, &status);
    handle buffer = clCreateBuffer(context, READ_WRITE, largest, NULL, &status);
    handle pinned = clCreateBuffer(context, READ_WRITE | ALLOC_HOST_PTR, largest, NULL, &status);
    char *hosts[] = {aligned_alloc(4096, (largest | 4095) + 1),
                     clEnqueueMapBuffer(queue, pinned, 1, MAP_READ_WRITE, 0, largest, 0, NULL, NULL, &status)};
    check(status);
    for (int memory = 0; memory < 2; memory++) {
        for (size_t i = 0; i < largest; i++)
            hosts[memory][i] = (i * 2654435761u) >> 24;
        for (int down = 0; down < 2; down++)
            for (int i = 1; i < argc; i++) {
                size_t size = atoll(argv[i]);
                double times[SAMPLES];
                for (int sample = -2; sample < SAMPLES; sample++) {
                    double start = now_us();
                    check((down ? clEnqueueReadBuffer : clEnqueueWriteBuffer)(queue, buffer, 1, 0, size, hosts[memory], 0, NULL, NULL));
                    check(clFinish(queue));
                    times[sample < 0 ? 0 : sample] = now_us() - start;
                }
                qsort(times, SAMPLES, sizeof *times, ascending);
                printf("%s %s %zu %f\n", memory ? "pinned" : "pageable", down ? "down" : "up", size, times[SAMPLES / 2]);
            }
    }
    return 0;
}
