// What the shaders that settle exact ledgers share.

#include "ledger.glsl"
#include <vkarray/settle.glsl>
#include <vkarray/internal/soft_float.glsl>

const uint SUM = 0, MEAN = 1, VAR = 2, STD = 3, MEAN_VAR = 4, WRAPPED_SUM = 5, STORED = 6;
layout(constant_id = 3) const uint RESULT = SUM;
layout(constant_id = 4) const uint EXPONENT_BITS = 8;
layout(constant_id = 5) const uint FRACTION_BITS = 23;

// Where this invocation's first ledger starts.
uint own;

uint word(const uint at) { return vka_ledgers[own + at]; }

// One carry serves all the numbers, as none comes near filling its words. One loop serves all the copies, as AMD's compiler takes ten
// seconds to unroll a loop over one.
void fold_copies() {
    uint carry = 0u, end = vka_ledger_copies() * VKA_LEDGER_WORDS;
    for (uint from = VKA_LEDGER_WORDS; from < end; from++) {
        uint at = from % VKA_LEDGER_WORDS;
        if (at == 0u) carry = 0u;
        vka_ledgers[own + at] = add_word(word(at), word(from), carry);
    }
}

// The words of a number from its first that is not zero to its last, or an empty range.
uvec2 occupied(const uint number, const uint words) {
    uvec2 range = uvec2(words, 0);
    for (uint at = 0u; at < words; at++) {
        if (word(number + at) != 0u) range = uvec2(min(range.x, at), at + 1u);
    }
    return range;
}

// One digit of long division: brings `digits` down, and takes `amount` away if it fits.
bool take(inout uvec4 rest, const uint places, const uint digits, const uvec4 amount) {
    uint carry = 1u, beyond = overflow(rest, places).w;
    uvec4 longer = shl128(rest, places) | uvec4(digits, 0, 0, 0);
    uvec4 less = add_carrying(longer, ~amount, carry);
    bool fits = (carry | beyond) != 0u;
    rest = fits ? less : longer;
    return fits;
}

// The digits of a quotient that a result needs. For a root, the exponent may call for one more.
uint wanted_digits(const bool root) { return (FRACTION_BITS + 3u) * (root ? 2u : 1u); }

// digits * 2^power, or its root if the power is even, with a last digit that is set if any more would be.
VkaSoft to_round(uvec4 digits, int power, bool inexact, const bool root) {
    if (root) {
        uvec4 square = digits;
        uvec4 rest = digits = uvec4(0);
        for (int pair = int(wanted_digits(true)); pair >= 0; pair -= 2) {
            uint pick = pair < 64 ? (pair < 32 ? square.x : square.y) : (pair < 96 ? square.z : square.w);
            bool fits = take(rest, 2u, pick >> (pair & 31) & 3u, shl128(digits, 2u) | uvec4(1, 0, 0, 0));
            digits = shl128(digits, 1u) | uvec4(fits, 0, 0, 0);
        }
        inexact = inexact || rest != uvec4(0);
        power >>= 1;
    }
    return VkaSoft(false, false, power - 1, vka_shl64(digits.xy, 1u) | uvec2(inexact, 0));
}

VkaSoft unbounded(const bool nan, const bool negative) { return VkaSoft(negative && !nan, true, 0, uvec2(nan, 0)); }
