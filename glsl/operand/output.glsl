// Writes the output: a full aligned quad (`vector`), a contiguous quad of words (`shifted`), or an element at a time (`scatter`).
// For those, its one line stride leads from one result of a reduction to the next. A linked kernel
// writes single elements (`put`), and may read them back (`get`).

#include "cursor.glsl"
#include "units.glsl"

layout(binding = 0, std430) buffer Words { uint words[]; };
layout(binding = 0, std430) writeonly buffer Pairs { StoredPair pairs[]; };
layout(binding = 0, std430) writeonly buffer Quads { StoredQuad quads[]; };

#include "prefetch.glsl"

// The rest of the word may be another invocation's to write, or nobody's. Each atomic uses the new
// bits, so that neither can be moved before the load that they come from.
void write_field(const uint word, const uint shift, const uint mask, const uint bits) {
    atomicAnd(words[word], ~((~bits & mask) << shift));
    atomicOr(words[word], (bits & mask) << shift);
}

void write_8(const uint at, const Bits bits) { write_field(at >> 2, at % 4u * 8u, 0xffu, bits.x); }
void write_16(const uint at, const Bits bits) { write_field(at >> 1, at % 2u * 16u, 0xffffu, bits.x); }
void write_32(const uint at, const Bits bits) { words[at] = bits.x; }
void write_64(const uint at, const Bits bits) { pairs[at] = stored(bits); }

void write_quad_8(const uint at, const uvec4 low, const uvec4 high) {
    uvec4 fields = (low & 0xffu) << uvec4(0, 8, 16, 24);
    words[at >> 2] = fields.x | fields.y | fields.z | fields.w | prefetch(at >> 2, 1u);
}

void write_quad_16(const uint at, const uvec4 low, const uvec4 high) {
    pairs[at >> 2] = stored(low.xz & 0xffffu | low.yw << 16 | uvec2(prefetch(at >> 1, 2u), 0));
}

void write_quad_32(const uint at, const uvec4 low, const uvec4 high) { quads[at >> 2] = stored(prefetching(low, at, 4u)); }

void write_quad_64(const uint at, const uvec4 low, const uvec4 high) {
    quads[at >> 1] = stored(prefetching(uvec4(low.x, high.x, low.y, high.y), 2u * at, 8u));
    quads[(at >> 1) + 1u] = stored(uvec4(low.z, high.z, low.w, high.w));
}

Bits read_8(const uint at) { return Bits(words[at >> 2] >> (at % 4u * 8u) & 0xffu, 0); }
Bits read_16(const uint at) { return Bits(words[at >> 1] >> (at % 2u * 16u) & 0xffffu, 0); }
Bits read_32(const uint at) { return Bits(words[at], 0); }
Bits read_64(const uint at) { return Bits(words[2u * at], words[2u * at + 1u]); }

uint address(const VkaPlace outer, const VkaPlace line) {
    return offset + distance_to(outer, outer_strides) + distance_to(line, line_strides);
}

uint line_start(const VkaPlace place, const uint plane) {
    return offset + distance_to(place, outer_strides) + plane * line_strides.near.x;
}

#define STORE(name)                                                                           \
    vka_export void name(const VkaPlace place, const uint plane, const uint column,           \
                         const uint lanes, const uvec4 low, const uvec4 high)

#define STORES(size)                                                                          \
    STORE(scatter_##size) {                                                                   \
        uint at = line_start(place, plane) + column * column_stride;                          \
        write_##size(at, Bits(low.x, high.x));                                                \
        if (lanes > 1u) write_##size(at + column_stride, Bits(low.y, high.y));                \
        if (lanes > 2u) write_##size(at + 2u * column_stride, Bits(low.z, high.z));           \
        if (lanes > 3u) write_##size(at + 3u * column_stride, Bits(low.w, high.w));           \
    }                                                                                         \
    vka_export void put_##size(const VkaPlace outer, const VkaPlace line, const Bits bits) {  \
        write_##size(address(outer, line), bits);                                             \
    }                                                                                         \
    vka_export Bits get_##size(const VkaPlace outer, const VkaPlace line) {                   \
        return read_##size(address(outer, line));                                             \
    }                                                                                         \
    STORE(vector_##size) {                                                                    \
        if (lanes == 4u) {                                                                    \
            write_quad_##size(line_start(place, plane) + column, low, high);                  \
        } else {                                                                              \
            scatter_##size(place, plane, column, lanes, low, high);                           \
        }                                                                                     \
    }

STORES(8)
STORES(16)
STORES(32)
STORES(64)

// Any four words in a row have an aligned pair among their first three.
STORE(shifted_32) {
    if (lanes == 4u) {
        uint at = line_start(place, plane) + column;
        bool is_odd = (at & 1u) != 0u;
        pairs[at + 1u >> 1] = stored(mix(low.xy, low.yz, bvec2(is_odd)));
        words[is_odd ? at : at + 2u] = is_odd ? low.x : low.z;
        words[at + 3u] = low.w | prefetch(at, 4u);
    } else {
        scatter_32(place, plane, column, min(lanes, 3u), low, high);
    }
}

vka_export uint add_32(const VkaPlace outer, const VkaPlace line, const uint x) {
    return atomicAdd(words[address(outer, line)], x);
}

vka_export uint max_32(const VkaPlace outer, const VkaPlace line, const uint x) {
    return atomicMax(words[address(outer, line)], x);
}
