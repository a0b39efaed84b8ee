#version 450
// The steps that read quantised weights, for src/launch/fields.rs. An index is that of the result's element, in row-major order.
#include <vkarray/bits.glsl>

// The index of the block that has this element, if blocks have 2^shift elements.
vka_export uint block_of(const Bits index, const uint shift) { return vka_shr64(index, shift).x; }

// The field of `bits` bits that the element at `index` is, among those of `byte`.
vka_export uint unsigned_field(const uint byte, const Bits index, const uint bits) { return byte >> (index.x * bits & 7u) & (1u << bits) - 1u; }

vka_export int signed_field(const uint byte, const Bits index, const uint bits) {
    return int(byte << (32u - bits - (index.x * bits & 7u))) >> (32u - bits);
}
