/* Kernels for the floating types that Rust lacks, and for complex products, whose treatment of
 * infinities is C's. foreign.rs declares what this file exports. No buffer need be aligned. */

#include <stddef.h>
#include <string.h>

_Static_assert(sizeof(long double) == 16, "the SDK gives long double 16 bytes");

typedef void kernel(const void *left, const void *right, void *out, size_t count);

struct arithmetic {
    kernel *sum, *product, *minimum, *maximum, *complex_product;
};

/* An x87 long double has six bytes of padding, which the union keeps at zero. */
#define KERNEL(name, type, parts, ...)                                                  \
    static void name(const void *left, const void *right, void *out, size_t count) {    \
        for (size_t i = 0; i < count; i++) {                                            \
            type a[parts], b[parts];                                                    \
            union { char bytes[sizeof a]; type part[parts]; } result = {{0}};           \
            memcpy(a, (const char *)left + i * sizeof a, sizeof a);                     \
            memcpy(b, (const char *)right + i * sizeof a, sizeof a);                    \
            __VA_ARGS__;                                                                \
            memcpy((char *)out + i * sizeof a, result.bytes, sizeof a);                 \
        }                                                                               \
    }

/* `wide` is the type in which C evaluates a product of `type`s. */
#define ARITHMETIC(name, type, wide)                                                    \
    KERNEL(name##_sum, type, 1, result.part[0] = *a + *b)                               \
    KERNEL(name##_product, type, 1, result.part[0] = *a * *b)                           \
    KERNEL(name##_minimum, type, 1, result.part[0] = *a < *b ? *a : *b)                 \
    KERNEL(name##_maximum, type, 1, result.part[0] = *a > *b ? *a : *b)                 \
    KERNEL(name##_complex_product, type, 2,                                             \
           _Complex wide z = __builtin_complex((wide)a[0], (wide)a[1]) *                \
                             __builtin_complex((wide)b[0], (wide)b[1]);                 \
           result.part[0] = __real__ z, result.part[1] = __imag__ z)                    \
    const struct arithmetic tessera_##name = {                                          \
        name##_sum, name##_product, name##_minimum, name##_maximum, name##_complex_product};

ARITHMETIC(single, float, float)
ARITHMETIC(double, double, double)
ARITHMETIC(long_double, long double, long double)

/* Where the compiler lacks a type, its kernels are null and its reductions are refused. */
#if defined __FLT16_MAX__
ARITHMETIC(half, _Float16, float)
#else
const struct arithmetic tessera_half;
#endif

#if __LDBL_MANT_DIG__ == 113
ARITHMETIC(quad, long double, long double)
#elif defined __FLT128_MAX__
ARITHMETIC(quad, _Float128, _Float128)
#elif defined __SIZEOF_FLOAT128__
ARITHMETIC(quad, __float128, __float128)
#else
const struct arithmetic tessera_quad;
#endif

int tessera_long_double_at_most(const void *left, const void *right) {
    long double a, b;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return a <= b;
}
