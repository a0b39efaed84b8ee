#version 450
// Reads an input. Everything is read as whole words, so narrow types need no device feature.
// Each element size has four kinds of load:
//   vector: the quad is contiguous and aligned
//   gather: any column stride; lanes past the last column read it again
//   splat:  the column stride is zero
//   fixed:  the line strides are zero too, so it is read when the cursor moves
// A table is read at an index that the function computes; its length follows its record.

#include "cursor.glsl"

layout(binding = 0, std430) readonly buffer Words { uint words[]; };
layout(binding = 0, std430) readonly buffer Pairs { uvec2 pairs[]; };
layout(binding = 0, std430) readonly buffer Quads { uvec4 quads[]; };

uvec4 low, high;

vka_export Bits value(const uint lane) { return Bits(low[lane], high[lane]); }

Bits read_8(const uint at) { return Bits(words[at >> 2] >> (at % 4u * 8u) & 0xffu, 0); }
Bits read_16(const uint at) { return Bits(words[at >> 1] >> (at % 2u * 16u) & 0xffffu, 0); }
Bits read_32(const uint at) { return Bits(words[at], 0); }
Bits read_64(const uint at) { return pairs[at]; }

// An index operand has no memory: its value is its address, counted from a 64-bit base.
Bits read_index(const uint at) {
    return vka_add64(Bits(vka_param(RECORD_END), vka_param(RECORD_END + 1u)), Bits(at, 0));
}

void hold(const Bits a, const Bits b, const Bits c, const Bits d) {
    low = uvec4(a.x, b.x, c.x, d.x);
    high = uvec4(a.y, b.y, c.y, d.y);
}

void hold_all(const Bits bits) { hold(bits, bits, bits, bits); }

uint line_start(const VkaPlace line) { return cursor + distance_to(line, line_strides); }

#define LOAD(name) vka_export void name(const VkaPlace line, const uint column, const uint last)

#define SCALAR_LOADS(size)                                                                    \
    LOAD(gather_##size) {                                                                     \
        uvec4 at = line_start(line) + min(column + uvec4(0, 1, 2, 3), last) * column_stride;  \
        hold(read_##size(at.x), read_##size(at.y), read_##size(at.z), read_##size(at.w));     \
    }                                                                                         \
    LOAD(splat_##size) { hold_all(read_##size(line_start(line))); }                           \
    vka_export void fixed_##size(const VkaPlace outer) {                                      \
        seek(outer);                                                                          \
        hold_all(read_##size(cursor));                                                        \
    }                                                                                         \
    vka_export Bits table_##size(const uint index) {                                          \
        return read_##size(offset + min(index, vka_param(RECORD_END) - 1u) * column_stride);  \
    }

SCALAR_LOADS(8)
SCALAR_LOADS(16)
SCALAR_LOADS(32)
SCALAR_LOADS(64)
SCALAR_LOADS(index)

void hold_narrow(const uvec4 quad) {
    low = quad;
    high = uvec4(0);
}

LOAD(vector_8) {
    hold_narrow(uvec4(words[(line_start(line) + column) >> 2]) >> uvec4(0, 8, 16, 24) & 0xffu);
}

LOAD(vector_16) {
    hold_narrow(pairs[(line_start(line) + column) >> 2].xxyy >> uvec4(0, 16, 0, 16) & 0xffffu);
}

LOAD(vector_32) { hold_narrow(quads[(line_start(line) + column) >> 2]); }

LOAD(vector_64) {
    uint at = (line_start(line) + column) >> 1;
    uvec4 first = quads[at], second = quads[at + 1u];
    hold(first.xy, first.zw, second.xy, second.zw);
}
