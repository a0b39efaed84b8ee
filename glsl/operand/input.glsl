// Reads an input. Everything is read as words, so small types need no device feature.
// Each element size has five kinds of load:
//   vector: the quad is contiguous and aligned
//   shifted: it is contiguous, and is cut out of the aligned units around it
//   gather: any column stride; lanes past the last column read it again
//   splat:  the column stride is zero
//   fixed:  the line strides are zero too, so it is read when the cursor moves
// Words have two more:
//   interleaved: two to four lines lie inside the columns
//   structs: each column has two to four words, and other operands take their values from the later ones
// A table is read at an index that the function computes.

#extension GL_EXT_control_flow_attributes : require
#include "quad.glsl"
#include "units.glsl"

layout(binding = 0, std430) readonly buffer Words { uint words[]; };
layout(binding = 0, std430) readonly buffer Pairs { StoredPair pairs[]; };
layout(binding = 0, std430) readonly buffer Quads { StoredQuad quads[]; };

#include "prefetch.glsl"

Bits read_8(const uint at) { return Bits(words[at >> 2] >> (at % 4u * 8u) & 0xffu, 0); }
Bits read_16(const uint at) { return Bits(words[at >> 1] >> (at % 2u * 16u) & 0xffffu, 0); }
Bits read_32(const uint at) { return Bits(words[at], 0); }
Bits read_64(const uint at) { return words_of(pairs[at]); }

// An index operand has no memory: its value is its address, counted from a 64-bit base.
Bits base;

vka_export void begin_index() { base = Bits(vka_param(RECORD_END), vka_param(RECORD_END + 1u)); }

Bits read_index(const uint at) { return vka_add64(base, Bits(at, 0)); }

Bits read_quad_index(const uint at) { return vka_shr64(read_index(at), 2u); }

SCALAR_LOADS(8)
SCALAR_LOADS(16)
SCALAR_LOADS(32)
SCALAR_LOADS(64)
SCALAR_LOADS(index)
SCALAR_LOADS(quad_index)

LOAD(vector_index) {
    uint at = line_start(line) + column;
    hold(read_index(at), read_index(at + 1u), read_index(at + 2u), read_index(at + 3u));
}

// All lanes have the very same value, so a compiler computes what follows from it once.
LOAD(vector_quad_index) { hold_all(read_quad_index(line_start(line) + column)); }

void hold_bytes(const uint word) { hold_words(uvec4(word) >> uvec4(0, 8, 16, 24) & 0xffu); }
void hold_halves(const uvec2 pair) { hold_words(pair.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu); }

void hold_quad_8(const uint at) { hold_bytes(words[at >> 2] | prefetch(at >> 2, 1u)); }
void hold_quad_16(const uint at) { hold_halves(read_64(at >> 2) | uvec2(prefetch(at >> 1, 2u), 0)); }
void hold_quad_32(const uint at) { hold_words(prefetching(words_of(quads[at >> 2]), at, 4u)); }

void hold_quad_64(const uint at) {
    uvec4 first = prefetching(words_of(quads[at >> 1]), 2u * at, 8u), second = words_of(quads[(at >> 1) + 1u]);
    hold(first.xy, first.zw, second.xy, second.zw);
}

VECTOR_LOADS(8)
VECTOR_LOADS(16)
VECTOR_LOADS(32)
VECTOR_LOADS(64)

// The places of a quad's first and last elements. No unit past that of the last is read.
uvec2 ends(const VkaPlace line, const uint column, const uint last) {
    return line_start(line) + uvec2(column, min(column + 3u, last));
}

LOAD(shifted_8) {
    uvec2 at = ends(line, column, last);
    uint by = at.x % 4u * 8u;
    hold_bytes(words[at.x >> 2] >> by | words[at.y >> 2] << 1 << (31u - by));
    low.x |= prefetch(at.x >> 2, 1u);
}

LOAD(shifted_16) {
    uvec2 at = ends(line, column, last);
    uvec4 both = uvec4(read_64(at.x >> 2), read_64(at.y >> 2));
    uvec3 near = mix(both.xyz, both.yzw, bvec3((at.x & 2u) != 0u));
    hold_halves(mix(near.xy, near.xy >> 16 | near.yz << 16, bvec2((at.x & 1u) != 0u)));
    low.x |= prefetch(at.x >> 1, 2u);
}

LOAD(shifted_32) {
    uvec2 at = ends(line, column, last), pair = at >> 1;
    uvec4 near = uvec4(read_64(pair.x), read_64(min(pair.x + 1u, pair.y)));
    // This is the next quad's first pair, so a compiler that knows the columns loads it once.
    uint further = read_64(line_start(line) + min(column + 4u, last) >> 1).x;
    hold_words(mix(near, uvec4(near.yzw, further), bvec4((at.x & 1u) != 0u)));
    low.x |= prefetch(at.x, 4u);
}

// A quad of columns takes `lines` aligned quads of memory. Every line asks for the same ones, so
// the compiler loads them once.
uvec4 around(const uint column, const uint last, const uint lines, const uint index) {
    uint at = min(column * lines + 4u * index, last * lines + lines - 1u);
    return prefetching(words_of(quads[(cursor + at) >> 2]), cursor + column * lines, 4u * lines);
}

uvec4 on_line(const VkaPlace line, const uint index, const uvec4 chosen, const uvec4 otherwise) {
    return mix(otherwise, chosen, bvec4(line.near.x == index));
}

LOAD(interleaved_2) {
    uvec4 a = around(column, last, 2u, 0u), b = around(column, last, 2u, 1u);
    hold_words(on_line(line, 0u, uvec4(a.xz, b.xz), uvec4(a.yw, b.yw)));
}

LOAD(interleaved_3) {
    uvec4 a = around(column, last, 3u, 0u), b = around(column, last, 3u, 1u), c = around(column, last, 3u, 2u);
    uvec4 later = on_line(line, 1u, uvec4(a.y, b.xw, c.z), uvec4(a.z, b.y, c.xw));
    hold_words(on_line(line, 0u, uvec4(a.xw, b.z, c.y), later));
}

LOAD(interleaved_4) {
    uvec4 a = around(column, last, 4u, 0u), b = around(column, last, 4u, 1u);
    uvec4 c = around(column, last, 4u, 2u), d = around(column, last, 4u, 3u);
    uvec4 later = on_line(line, 2u, uvec4(a.z, b.z, c.z, d.z), uvec4(a.w, b.w, c.w, d.w));
    later = on_line(line, 1u, uvec4(a.y, b.y, c.y, d.y), later);
    hold_words(on_line(line, 0u, uvec4(a.x, b.x, c.x, d.x), later));
}

// Each field of the four structs that were loaded last.
uvec4 fields[4];

vka_export Bits field_1(const uint lane) { return Bits(fields[1][lane], 0); }
vka_export Bits field_2(const uint lane) { return Bits(fields[2][lane], 0); }
vka_export Bits field_3(const uint lane) { return Bits(fields[3][lane], 0); }

// Cuts four structs of `width` words out of the aligned pairs around them. No pair past that of the last struct's end is read.
void hold_structs(const VkaPlace line, const uint column, const uint last, const uint width) {
    uint start = line_start(line), at = start + column * width, last_pair = start + last * width + width - 1u >> 1;
    uvec2 before = read_64(min(at >> 1, last_pair));
    [[unroll]] for (uint word = 0u; word < 4u * width; word += 2u) {
        uvec2 after = read_64(min((at >> 1) + word / 2u + 1u, last_pair));
        uvec2 own = mix(before, uvec2(before.y, after.x), bvec2((at & 1u) != 0u));
        fields[word % width][word / width] = own.x;
        fields[(word + 1u) % width][(word + 1u) / width] = own.y;
        before = after;
    }
    fields[0].x |= prefetch(at, 4u * width);
    hold_words(fields[0]);
}

LOAD(structs_2) { hold_structs(line, column, last, 2u); }
LOAD(structs_3) { hold_structs(line, column, last, 3u); }
LOAD(structs_4) { hold_structs(line, column, last, 4u); }
