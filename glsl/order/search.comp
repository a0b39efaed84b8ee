#version 450
// A binary search of a table, as an element function. It compares any two dtypes exactly.
#include <vkarray/table.glsl>
#include "exact_value.glsl"

// A key that orders as the value of x does, when its words are compared from the last to the first.
uvec3 key_of(const Bits x, const uint format) {
    const uint ZERO = 1u << 16;
    VkaSoft value = value_of(x, format);
    bool has_digits = value.digits != uvec2(0);
    uvec3 size = uvec3(value.digits, value.special ? 4000 : value.exponent + 2000);
    if (value.special && has_digits) return uvec3(~0u);
    return value.negative && size.z != 0u ? uvec3(~size.xy, ZERO - size.z) : uvec3(size.xy, ZERO + size.z);
}

// The number of the table's elements that go before the key `wanted`. `settings` has the table's length, and then its
// format, whose top bit is set if equal elements count.
uint count_before(const uvec3 wanted, const Bits settings) {
    uint count = 0u;
    for (uint step = 1u << findMSB(settings.x); step > 0u; step /= 2u) {
        uvec3 key = key_of(vka_table(count + step - 1u), settings.y);
        bool is_before = key == wanted ? settings.y >= VKA_SIGN : key.z == wanted.z ? vka_less64(key.xy, wanted.xy) : key.z < wanted.z;
        count += is_before && count + step <= settings.x ? step : 0u;
    }
    return count;
}

vka_export uint count_before_f64(const Bits x, const Bits settings) { return count_before(key_of(x, 64u | 11u << 8), settings); }
vka_export uint count_before_i64(const Bits x, const Bits settings) { return count_before(key_of(x, 64u | 128u), settings); }
vka_export uint count_before_u64(const Bits x, const Bits settings) { return count_before(key_of(x, 64u), settings); }
