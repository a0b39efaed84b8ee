// Sums of f32 as long integers in registers. A limb has 24 bits, and its spare ones take the carries of a whole block.
// Between blocks, only the last limb may be negative or have more than its 24 bits.

const uint LIMBS = 13, LIMB_BITS = 24, LIMB_MASK = (1u << LIMB_BITS) - 1u;
const uint SQUARE_LIMBS = 2u * LIMBS - 1u;
// Bit 0 is worth 2^-LIMB_POINT.
const uint LIMB_POINT = 149;
const uint INFINITE_SIZE = 0x7f800000u;
const uint HAS_ABOVE = 1, HAS_BELOW = 2, HAS_NAN = 4;

#define EACH_LIMB [[unroll]] for (uint limb = 0u; limb < LIMBS; limb++)
#define EACH_SQUARE_LIMB [[unroll]] for (uint limb = 0u; limb < SQUARE_LIMBS; limb++)

#define PASS_CARRIES_ON(limbs)                                           \
    [[unroll]] for (uint limb = 1u; limb < limbs.length(); limb++) {     \
        limbs[limb] += limbs[limb - 1u] >> LIMB_BITS;                    \
        limbs[limb - 1u] &= int(LIMB_MASK);                              \
    }

// An element is ±digits * 2^by at the limb `first`, which makes `low` there and `high` at the next.
struct Addend {
    uint digits, by, first;
    int low, high;
    // Which infinity or NaN the element is, if it is not finite. It then adds nothing to the limbs.
    uint unbounded;
    bool is_kept;
};

Addend addend(const uint x, const bool valid) {
    uint size = x & ~VKA_SIGN;
    bool is_kept = all(bvec2(valid, !VKA_SKIP_NAN || size <= INFINITE_SIZE));
    size = is_kept ? size : 0u;
    uint unbounded = size < INFINITE_SIZE ? 0u : size == INFINITE_SIZE ? HAS_ABOVE + (x >> 31) : HAS_NAN;
    size = size < INFINITE_SIZE ? size : 0u;
    // The product divides by 24. Shifts of the signed digits leave a low part that is never negative.
    uint bit = max(size >> 23, 1u) - 1u, first = bit * 171u >> 12, by = bit - first * LIMB_BITS;
    uint digits = size - (bit << 23);
    int value = int(x) < 0 ? -int(digits) : int(digits);
    return Addend(digits, by, first, value << by & int(LIMB_MASK), value >> (LIMB_BITS - by), unbounded, is_kept);
}

// Runs a statement for each limb at which the addend may start, as `limb`, with `is_here` all ones at its own.
// Real data seldom leaves the sizes from 2^-30 to 2^42, so the other limbs are behind a branch.
#define AT_LIMBS(x, from, to, statement) \
    [[unroll]] for (uint limb = from; limb < to; limb++) { int is_here = -int(x.first == limb); statement; }
#define AT_FIRST_LIMB(x, statement)                                                      \
    AT_LIMBS(x, 4u, 7u, statement)                                                       \
    if (all(bvec2(x.first - 4u >= 3u, x.digits != 0u))) {                                \
        AT_LIMBS(x, 0u, 4u, statement) AT_LIMBS(x, 7u, LIMBS - 2u, statement)            \
    }

// Leaves the size of the sum, and gives whether it was negative.
bool take_sign(inout int limbs[LIMBS]) {
    bool negative = limbs[LIMBS - 1u] < 0;
    EACH_LIMB limbs[limb] = negative ? -limbs[limb] : limbs[limb];
    PASS_CARRIES_ON(limbs)
    return negative;
}
