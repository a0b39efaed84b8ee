// The least and the greatest element together, as keys that order as unsigned integers do. NaNs have the keys beyond the
// infinities', so an element needs no test for that.

layout(constant_id = 10) const bool WIDE_KEYS = false;
layout(constant_id = 11) const bool SIGNED_KEYS = false;
layout(constant_id = 12) const bool FLOAT_KEYS = false;
// The bits of an integer's dtype, which give the extremes of no elements.
layout(constant_id = 13) const uint INTEGER_BITS = 32;

// A 32-bit element has its key in the high word.
struct Extremes {
    uvec2 least;
    uvec2 greatest;
};

Extremes no_extremes() { return Extremes(uvec2(~0u), uvec2(0)); }

bool is_before(const uvec2 a, const uvec2 b) { return WIDE_KEYS ? vka_less64(a, b) : a.y < b.y; }

uvec2 flips(const uint negative) { return FLOAT_KEYS ? uvec2(negative, negative | VKA_SIGN) : uvec2(0, SIGNED_KEYS ? VKA_SIGN : 0u); }

bool is_nan(const uvec2 x) { return FLOAT_KEYS && (x.y & ~VKA_SIGN | uint(WIDE_KEYS && x.x != 0u)) > (WIDE_KEYS ? 0x7ff00000u : 0x7f800000u); }

void merge(inout Extremes extremes, const Extremes other) {
    if (WIDE_KEYS) {
        extremes.least = mix(extremes.least, other.least, bvec2(is_before(other.least, extremes.least)));
        extremes.greatest = mix(extremes.greatest, other.greatest, bvec2(is_before(extremes.greatest, other.greatest)));
    } else {
        extremes.least.y = min(extremes.least.y, other.least.y);
        extremes.greatest.y = max(extremes.greatest.y, other.greatest.y);
    }
}

void add(inout Extremes extremes, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    uvec2 x = WIDE_KEYS ? bits : uvec2(0, bits.x), key = x ^ flips(uint(int(x.y) >> 31));
    bvec2 counts = bvec2(all(bvec2(valid, !(VKA_SKIP_NAN && is_nan(x)))));
    merge(extremes, Extremes(mix(uvec2(~0u), key, counts), mix(uvec2(0), key, counts)));
}

// The least or the greatest element. If there were no floats, the starting keys turn back into NaNs.
Bits extreme_of(const Extremes extremes, const bool wants_greatest) {
    uvec2 least = extremes.least ^ flips(uint(int(~extremes.least.y) >> 31));
    uvec2 greatest = extremes.greatest ^ flips(uint(int(~extremes.greatest.y) >> 31));
    uvec2 x = is_nan(least) ? least : is_nan(greatest) || wants_greatest ? greatest : least;
    uvec2 far_end = vka_shr64(uvec2(~0u), 64u - INTEGER_BITS + uint(SIGNED_KEYS));
    if (wants_greatest) far_end = SIGNED_KEYS ? ~far_end : uvec2(0);
    if (!FLOAT_KEYS && is_before(extremes.greatest, extremes.least)) return far_end;
    return WIDE_KEYS ? x : Bits(x.y, 0);
}
