// The quad that an input has loaded, and the loads that take its elements one by one.

#include "cursor.glsl"

uvec4 low, high;

vka_export Bits value(const uint lane) { return Bits(low[lane], high[lane]); }

// A row that is broadcast stays here while the lines below it go by.
uvec4 held_low[4], held_high[4];

vka_export void put_by(const uint quad) {
    held_low[quad] = low;
    held_high[quad] = high;
}

vka_export void recall(const uint quad) {
    low = held_low[quad];
    high = held_high[quad];
}

void hold_words(const uvec4 quad) {
    low = quad;
    high = uvec4(0);
}

void hold(const Bits a, const Bits b, const Bits c, const Bits d) {
    low = uvec4(a.x, b.x, c.x, d.x);
    high = uvec4(a.y, b.y, c.y, d.y);
}

void hold_all(const Bits bits) { hold(bits, bits, bits, bits); }

uint line_start(const VkaPlace line) { return cursor + distance_to(line, line_strides); }

// A table's length follows its record.
uint last_entry;

vka_export void begin_table() { last_entry = vka_param(RECORD_END) - 1u; }

uint place_in_table(const uint index) { return offset + min(index, last_entry) * column_stride; }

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
        return read_##size(place_in_table(index));                                            \
    }

// The aligned loads, given `hold_quad_SIZE`. One gives a lane of the quad that starts at an index of a table.
#define VECTOR_LOADS(size)                                                                    \
    LOAD(vector_##size) { hold_quad_##size(line_start(line) + column); }                      \
    vka_export Bits table_quad_##size(const uint index, const uint lane) {                    \
        hold_quad_##size(place_in_table(index) & ~3u);                                        \
        return value(lane);                                                                   \
    }
