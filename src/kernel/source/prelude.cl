// What makes OpenCL C readable by a parser of C. Only the local address space matters to the model.
// Its mark reaches the parser as `volatile`, and a kernel's as `_Noreturn`. Neither matters otherwise.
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
#define kernel _Noreturn
#define __kernel _Noreturn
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
#define __attribute __attribute__
#define __builtin_expect(value, likely) (value)
#define __builtin_assume(condition) ((void)0)
#define __builtin_unreachable() ((void)0)
#define _Pragma(text)
#define bool _Bool
#define true 1
#define false 0
#define NULL 0
#define __FILE__ ""
#define __func__ ""

// These have clang's values.
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 16
#define CLK_FILTER_LINEAR 32
enum { CLK_R = 0x10B0, CLK_A, CLK_RG, CLK_RA, CLK_RGB, CLK_RGBA, CLK_BGRA, CLK_ARGB, CLK_INTENSITY, CLK_LUMINANCE,
       CLK_Rx, CLK_RGx, CLK_RGBx, CLK_DEPTH };
enum { CLK_SNORM_INT8 = 0x10D0, CLK_SNORM_INT16, CLK_UNORM_INT8, CLK_UNORM_INT16, CLK_UNORM_SHORT_565,
       CLK_UNORM_SHORT_555, CLK_UNORM_INT_101010, CLK_SIGNED_INT8, CLK_SIGNED_INT16, CLK_SIGNED_INT32,
       CLK_UNSIGNED_INT8, CLK_UNSIGNED_INT16, CLK_UNSIGNED_INT32, CLK_HALF_FLOAT, CLK_FLOAT };
enum { memory_order_relaxed, memory_order_acquire = 2, memory_order_release, memory_order_acq_rel, memory_order_seq_cst };
enum { memory_scope_work_item, memory_scope_work_group, memory_scope_device, memory_scope_all_svm_devices,
       memory_scope_all_devices = 3, memory_scope_sub_group };
#define ATOMIC_VAR_INIT(value) (value)

// Clang and its kin define these, and portable headers are built on them.
#define __INT8_TYPE__ char
#define __UINT8_TYPE__ uchar
#define __INT16_TYPE__ short
#define __UINT16_TYPE__ ushort
#define __INT32_TYPE__ int
#define __UINT32_TYPE__ uint
#define __INT64_TYPE__ long
#define __UINT64_TYPE__ ulong
#define __SIZE_TYPE__ size_t
#define __PTRDIFF_TYPE__ ptrdiff_t
#define __INTPTR_TYPE__ intptr_t
#define __UINTPTR_TYPE__ uintptr_t
#define __CHAR_BIT__ CHAR_BIT
#define __SCHAR_MAX__ SCHAR_MAX
#define __SHRT_MAX__ SHRT_MAX
#define __INT_MAX__ INT_MAX
#define __LONG_MAX__ LONG_MAX
#define __INT8_MAX__ SCHAR_MAX
#define __INT16_MAX__ SHRT_MAX
#define __INT32_MAX__ INT_MAX
#define __INT64_MAX__ LONG_MAX
#define __UINT8_MAX__ UCHAR_MAX
#define __UINT16_MAX__ USHRT_MAX
#define __UINT32_MAX__ UINT_MAX
#define __UINT64_MAX__ ULONG_MAX
#define __FLT_MAX__ FLT_MAX
#define __FLT_MIN__ FLT_MIN
#define __FLT_EPSILON__ FLT_EPSILON
#define __DBL_MAX__ DBL_MAX
#define __DBL_MIN__ DBL_MIN
#define __DBL_EPSILON__ DBL_EPSILON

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
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MAX_10_EXP 38
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MIN_EXP (-125)
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_MAX_10_EXP 308
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MIN_EXP (-1021)
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h
#define FLT_RADIX 2
#define MAXFLOAT FLT_MAX
#define INFINITY (1.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define NAN as_float(INT_MAX)
#define M_E 2.718281828459045
#define M_E_F 2.718281828459045f
#define M_LOG2E 1.4426950408889634
#define M_LOG2E_F 1.4426950408889634f
#define M_LOG10E 0.4342944819032518
#define M_LOG10E_F 0.4342944819032518f
#define M_LN2 0.6931471805599453
#define M_LN2_F 0.6931471805599453f
#define M_LN10 2.302585092994046
#define M_LN10_F 2.302585092994046f
#define M_PI 3.141592653589793
#define M_PI_F 3.141592653589793f
#define M_PI_2 1.5707963267948966
#define M_PI_2_F 1.5707963267948966f
#define M_PI_4 0.7853981633974483
#define M_PI_4_F 0.7853981633974483f
#define M_1_PI 0.3183098861837907
#define M_1_PI_F 0.3183098861837907f
#define M_2_PI 0.6366197723675814
#define M_2_PI_F 0.6366197723675814f
#define M_2_SQRTPI 1.1283791670955126
#define M_2_SQRTPI_F 1.1283791670955126f
#define M_SQRT2 1.4142135623730951
#define M_SQRT2_F 1.4142135623730951f
#define M_SQRT1_2 0.7071067811865476
#define M_SQRT1_2_F 0.7071067811865476f
