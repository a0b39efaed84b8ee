#version 450
// The exact variance of fewer than 256 f32, in registers. A ledger would cost far more to settle than such a line does to add up.

#define VKA_BLOCKS
#define VKA_MASKS
#define VKA_LARGE_STATE
#include <vkarray/accumulator.glsl>
#include "limb_rounding.glsl"

// As in settling.glsl.
const uint VAR = 2, STD = 3, MEAN_VAR = 4;
layout(constant_id = 0) const uint RESULT = VAR;

struct State {
    int sum[LIMBS];
    int squares[SQUARE_LIMBS];
    uint unbounded;
    uint count;
};

State start() {
    State state;
    EACH_LIMB state.sum[limb] = 0;
    EACH_SQUARE_LIMB state.squares[limb] = 0;
    state.unbounded = state.count = 0u;
    return state;
}

#include "limb_squares.glsl"

void merge(inout State state, const State other) {
    EACH_LIMB state.sum[limb] += other.sum[limb];
    EACH_SQUARE_LIMB state.squares[limb] += other.squares[limb];
    PASS_CARRIES_ON(state.sum)
    PASS_CARRIES_ON(state.squares)
    state.unbounded |= other.unbounded;
    state.count += other.count;
}

// The limbs that a sum of real data lies in, as for AT_FIRST_LIMB.
#define IS_USUAL(limb) (limb >= 4u && limb < 8u)

// Takes from the squares the products of the sum's limbs: those of two usual limbs, or all the others. So few elements leave the last
// limb of the sum empty.
void subtract_products(inout State state, const bool of_usual) {
    [[unroll]] for (uint a = 0u; a < LIMBS - 1u; a++) {
        [[unroll]] for (uint b = 0u; b < LIMBS - 1u; b++) {
            if (a <= b && (IS_USUAL(a) && IS_USUAL(b)) == of_usual) {
                uvec2 product = vka_mul32(state.sum[a], state.sum[b] << uint(a < b));
                state.squares[a + b] -= int(product.x & LIMB_MASK);
                state.squares[a + b + 1u] -= int(product.x >> LIMB_BITS | product.y << 8);
            }
        }
    }
}

// The digits of n * squares - sum^2.
Digits centred(State state) {
    uint carry = 0u;
    EACH_SQUARE_LIMB {
        uint scaled = uint(state.squares[limb]) * state.count + carry;
        state.squares[limb] = int(scaled & LIMB_MASK);
        carry = scaled >> LIMB_BITS;
    }
    take_sign(state.sum);
    int unusual = 0;
    EACH_LIMB unusual |= IS_USUAL(limb) ? 0 : state.sum[limb];
    subtract_products(state, true);
    if (unusual != 0) subtract_products(state, false);
    PASS_CARRIES_ON(state.squares)
    FIND_LEADING(leading, state.squares)
    return digits_of(leading, 2u * LIMB_POINT);
}

// The root of a quotient of 2 QUOTIENT_DIGITS + 1 digits, as `divided` gives it.
VkaSoft root_of(const VkaSoft square) {
    // The last digit only says that more follow, and an odd exponent costs another.
    uint dropped = 2u - uint(square.exponent & 1), root = 0u, rest = 0u;
    uvec2 digits = vka_shr64(square.digits, dropped);
    [[unroll]] for (int pair = QUOTIENT_DIGITS; pair >= 0; pair--) {
        rest = rest << 2 | vka_shr64(digits, 2 * pair).x & 3u;
        bool fits = rest > root << 2;
        rest -= fits ? root << 2 | 1u : 0u;
        root = root << 1 | uint(fits);
    }
    bool is_inexact = (rest | square.digits.x << (32u - dropped)) != 0u;
    return VkaSoft(false, false, ((square.exponent + int(dropped)) >> 1) - 1, uvec2(root << 1 | uint(is_inexact), 0));
}

Bits finish(const State state, const uint result) {
    if (RESULT == MEAN_VAR && result == 0u) return total(state.sum, state.unbounded, state.count, true);
    Digits spread = centred(state);
    uint divisor = state.count * (state.count - vka_argument());
    VkaSoft value;
    if (RESULT == STD) value = root_of(divided(spread, divisor, 2 * QUOTIENT_DIGITS + 1));
    if (RESULT != STD) value = divided(spread, divisor, QUOTIENT_DIGITS);
    // With no degree of freedom, a spread of zero gives NaN, and any other gives infinity.
    if (state.count <= vka_argument()) value = VkaSoft(false, true, 0, uvec2(spread.words.z == 0u, 0));
    if (state.unbounded != 0u) value = VkaSoft(false, true, 0, uvec2(1, 0));
    return rounded(value);
}

#include <vkarray/skeletons.glsl>
