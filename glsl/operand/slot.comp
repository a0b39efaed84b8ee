#version 450
// A slot of a linked kernel: turns a line and an index into coordinates, and keeps both in range. The
// linker makes a copy of it for each slot, with placeholders that reach that slot's operands.

#include <vkarray/internal/walk.glsl>
#include <vkarray/internal/lines_header.glsl>
#include "slot_output.glsl"

// Where the slot's length is among the parameters. The length is never 0.
layout(constant_id = 0) const uint RECORD = 0;

// Whether the slot's index runs along columns, which are loaded a quad at a time.
layout(constant_id = 1) const bool IN_QUADS = false;
// Whether the slot also has rows. Their number comes before its length among the parameters.
layout(constant_id = 2) const bool IN_ROWS = false;
// Whether the slot is an output that stores an expression of each value.
layout(constant_id = 3) const bool HAS_EPILOGUE = false;
// The slot's length if it is a constant, which lets a compiler drop the lanes past it. Otherwise 0.
layout(constant_id = 4) const uint LENGTH = 0;

// A placeholder, which gives a value to the epilogue's operand that stands for it.
void vka_share(const uint result, const Bits value) {}

uint lines, rows, indices;

vka_export void begin() {
    vka_begin();
    lines = vka_param(VKA_LINE_COUNT);
    indices = LENGTH > 0u ? LENGTH : vka_param(RECORD);
    rows = IN_ROWS ? vka_param(RECORD - uint(IN_ROWS)) : 1u;
}

vka_export uint slot_length() { return indices; }

VkaPlace nearest_line(const uint line) { return vka_outer(min(line, lines - 1u)); }
VkaPlace nearest_index(const uint index) { return vka_line(min(index, indices - 1u)); }

uint first_fetched;

vka_export void fetch(const uint line, const uint row, const uint quad) {
    vka_seek(nearest_line(line));
    first_fetched = 4u * min(quad, (indices - 1u) / 4u);
    // What all rows share is read from the first, so that a compiler merges its loads for neighbouring rows.
    if (IN_ROWS) vka_load_repeated(VKA_ORIGIN, first_fetched, indices - 1u);
    if (IN_QUADS) vka_load(IN_ROWS ? vka_line(min(row, rows - 1u)) : VKA_ORIGIN, first_fetched, indices - 1u);
}

vka_export Bits fetched(const uint lane) {
    if (!IN_QUADS) vka_load(nearest_index(first_fetched + lane), 0u, 0u);
    return vka_element(IN_QUADS ? lane % 4u : 0u);
}

vka_export Bits read_input(const uint line, const uint index) {
    uint at = min(index, indices - 1u);
    vka_seek(nearest_line(line));
    if (IN_ROWS) vka_load_repeated(VKA_ORIGIN, at & ~3u, indices - 1u);
    vka_load(IN_QUADS ? VKA_ORIGIN : vka_line(at), IN_QUADS ? at & ~3u : 0u, IN_QUADS ? indices - 1u : 0u);
    return vka_element(IN_QUADS ? at % 4u : 0u);
}

// Gives a value to the operand of the slot's expression that stands for the result with this number.
vka_export void share(const uint result, const Bits value) { vka_share(result, value); }

// The slot's expression of `value`, with the other operands that were last read.
vka_export Bits applied(const Bits value) {
    vka_share(0u, value);
    return vka_element(0u);
}

vka_export Bits read_output(const uint line, const uint index) {
    return vka_decode(vka_get(nearest_line(line), nearest_index(index)));
}

Bits finished(const VkaPlace outer, const VkaPlace place, const Bits value) {
    vka_share(0u, value);
    vka_seek(outer);
    vka_load(place, 0u, 0u);
    return vka_element(0u);
}

vka_export void write_output(const uint line, const uint index, const Bits value) {
    if (all(bvec2(line < lines, index < indices))) {
        VkaPlace outer = vka_outer(line), place = vka_line(index);
        Bits stored = value;
        if (HAS_EPILOGUE) stored = finished(outer, place, value);
        vka_put(outer, place, vka_encode(stored));
    }
}

vka_export void write_quad(const uint line, const uint row, const uint quad, const uvec4 low, const uvec4 high) {
    uint column = 4u * quad;
    if (all(bvec3(line < lines, row < rows, column < indices))) {
        VkaPlace outer = vka_outer(line), place = vka_line(row);
        if (HAS_EPILOGUE) {
            vka_seek(outer);
            vka_load_repeated(VKA_ORIGIN, column, indices - 1u);
            vka_load(place, column, indices - 1u);
        }
        uvec4 own_low, own_high;
        VKA_EACH_LANE {
            Bits value = Bits(low[lane], high[lane]);
            if (HAS_EPILOGUE) {
                vka_share(0u, value);
                value = vka_element(lane);
            }
            value = vka_encode(value);
            own_low[lane] = value.x;
            own_high[lane] = value.y;
        }
        vka_store(vka_joined(place, outer), 0u, column, vka_lanes(column, indices), own_low, own_high);
    }
}

#define ATOMIC(name)                                                                                     \
    vka_export uint atomic_##name(const uint line, const uint index, const uint value) {                 \
        uint before = 0u;                                                                                \
        if (all(bvec2(line < lines, index < indices))) {                                                 \
            before = vka_##name##_at(vka_outer(line), vka_line(index), value);                           \
        }                                                                                                \
        return before;                                                                                   \
    }

ATOMIC(add)
ATOMIC(max)
