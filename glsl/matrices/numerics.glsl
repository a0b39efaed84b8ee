// What the kernels of small matrices share: the powers of two that keep their steps in range, and Jacobi's rotation.
#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>
#include <vkarray/real.glsl>
#include "../reduce/wide.glsl"

// A matrix's `size` is the greatest of these words of its entries. It has the greatest entry's exponent, and tells whether all are finite.
uint size_of(const Real entry) { return vka_top(entry) & ~VKA_SIGN; }
bool is_finite_size(const uint size) { return size < VKA_EXPONENT_MASK; }
int exponent_of_size(const uint size) { return int(size >> VKA_EXPONENT_AT) - VKA_BIAS; }

// The exponent that elimination scales entries by, if the greatest has this one. Small ones are brought up to 1. Large ones are only given room to grow, as
// smaller ones beside them could vanish.
int eliminating_power(const int exponent) { return clamp(exponent, 0, VKA_BIAS - 8) - exponent; }

// The same for one row of a matrix. A row that is far smaller than the matrix is lifted, as the multiples of other rows that it needs would vanish.
int row_power(const uint row_size, const uint size) {
    const int FAR = 24;
    int greatest = exponent_of_size(size);
    return eliminating_power(greatest) + max(greatest - exponent_of_size(row_size) - FAR, 0);
}

// The exponent of an entry of a right side, once its row has been scaled by `power`. That of 0 is below any other.
int lifted_exponent(const Real entry, const int power) { return exponent_of_size(size_of(entry)) + (size_of(entry) == 0u ? -VKA_BIAS : power); }

// A product of pivots, times one more.
Wide times_pivot(const Wide product, const Real pivot) {
    Wide own = apart(pivot, 0);
    return apart(product.value * own.value, product.exponent + own.exponent);
}

// Rotations work on entries whose greatest has this exponent. Products of four then neither overflow nor, above NEGLIGIBLE, vanish.
const int TURNING_EXPONENT = VKA_REAL == 32 ? 24 : 200;
#define NEGLIGIBLE vka_pow2(VKA_REAL == 32 ? -36 : 100)
#define EPSILON vka_pow2(-VKA_FRACTION_BITS)

int turning_power(const uint size) { return TURNING_EXPONENT - exponent_of_size(size); }

// Whether the symmetric matrix [[first, across], [across, second]] is further from diagonal than rounding explains, if `across` is a sum of `terms` products.
bool needs_turn(const Real first, const Real second, const Real across, const uint terms) {
    return across * across > Real(max(terms, 4u)) * EPSILON * EPSILON * abs(first * second);
}

// The smaller of the rotations that make that matrix diagonal.
struct Turn {
    Real cosine;
    Real sine;
    // What moves from the first diagonal entry to the second.
    Real moved;
};

Turn turn_for(const Real first, const Real second, const Real across) {
    Real gap = second - first, twice = across + across, squares = gap * gap + twice * twice;
    // The angle may be off by a few ulp, though not by those of f32 in f64. Errors in its cosine would add up.
    Real tangent = vka_near_quotient(twice, gap + vka_copysign(VKA_REAL == 32 ? sqrt(squares) : vka_sqrt(squares), gap));
    Real cosine = vka_divide(Real(1), vka_sqrt(Real(1) + tangent * tangent));
    return Turn(cosine, tangent * cosine, tangent * across);
}

void rotate(inout Real first, inout Real second, const Turn turn) {
    Real turned = turn.cosine * first - turn.sine * second;
    second = turn.sine * first + turn.cosine * second;
    first = turned;
}

// A Householder reflection is made from a column's `squares`, unless they are so small that some have vanished.
bool can_reflect(const Real squares) { return squares > vka_pow2(26 - VKA_BIAS + VKA_FRACTION_BITS); }
