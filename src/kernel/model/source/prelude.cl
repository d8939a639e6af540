// What makes OpenCL C readable by a parser of C. Only the local address space matters to the model.
// Its mark reaches the parser as `volatile`, which does not matter and so is free to be borrowed.
#define volatile
#define local STARPU_LOCAL
#define __local STARPU_LOCAL
#define global
#define __global
#define constant const
#define __constant const
#define private
#define __private
#define generic
#define __generic
#define kernel
#define __kernel
#define read_only
#define __read_only
#define write_only
#define __write_only
#define read_write
#define __read_write
#define inline
#define __inline
#define __inline__
#define restrict
#define __restrict
#define __restrict__
#define __attribute(list)
#define __attribute__(list)
#define _Pragma(text)
#define bool _Bool
#define true 1
#define false 0
#define NULL 0

#define __OPENCL_VERSION__ 120
#define __OPENCL_C_VERSION__ 120
#define CL_VERSION_1_0 100
#define CL_VERSION_1_1 110
#define CL_VERSION_1_2 120
#define CL_VERSION_2_0 200
#define __ENDIAN_LITTLE__ 1
#define __IMAGE_SUPPORT__ 1
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
// Of a sampler, the model knows only whether it allows reads outside the image.
#define CLK_ADDRESS_CLAMP 1
#define CLK_ADDRESS_CLAMP_TO_EDGE 1
#define CLK_ADDRESS_REPEAT 1
#define CLK_ADDRESS_MIRRORED_REPEAT 1

#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-2147483647 - 1)
#define UINT_MAX 4294967295u
#define LONG_MAX 9223372036854775807l
#define LONG_MIN (-9223372036854775807l - 1)
#define ULONG_MAX 18446744073709551615ul
#define FLT_MAX 3.402823466e38f
#define MAXFLOAT FLT_MAX
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-7f
#define DBL_MAX 1.7976931348623157e308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.220446049250313e-16
#define INFINITY (1.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL INFINITY
#define NAN (0.0f / 0.0f)
#define M_PI 3.141592653589793
#define M_PI_F 3.14159265f
#define M_PI_2 1.5707963267948966
#define M_PI_2_F 1.57079633f
#define M_E 2.718281828459045
#define M_E_F 2.71828183f
#define M_LN2 0.6931471805599453
#define M_LN2_F 0.693147181f
#define M_LOG2E 1.4426950408889634
#define M_LOG2E_F 1.44269504f
#define M_SQRT2 1.4142135623730951
#define M_SQRT2_F 1.41421356f
#define M_SQRT1_2 0.7071067811865476
#define M_SQRT1_2_F 0.707106781f
