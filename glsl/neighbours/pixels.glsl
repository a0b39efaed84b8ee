// What the kernels of filters and of resizing share. A line is one image, whose pixels are numbered in row-major order. A kernel moves
// cells: up to four channels of one pixel. src/ops/neighbours/images.rs is the other side.

#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>
#include "../products/value.glsl"

const uint SOURCE = 0, RESULT = 1;
// The channels of a cell: 4, or 1 if a pixel has no more.
layout(constant_id = 0) const uint LANES = 1;

#define EACH(index, count) [[unroll]] for (uint index = 0u; index < (count); index++)
#define EACH_LANE EACH(lane, LANES)

struct Cell {
    Value lanes[4];
};

// The cells of a pixel.
uint cells() { return LANES == 1u ? 1u : vka_parameter(0u); }
const uint OWN_PARAMETERS = 1;

// Takes the fastest coordinate, on an axis of `extent`, off a row-major index.
uint take_coordinate(inout uint index, const uint extent) {
    uint rest = index / extent, coordinate = index - rest * extent;
    index = rest;
    return coordinate;
}

Cell filled(const Value value) { return Cell(Value[](value, value, value, value)); }

Cell load(const uint line, const uint pixel, const uint cell) {
    if (LANES == 1u) return filled(value_of(vka_read(SOURCE, line, pixel)));
    Cell loaded;
    vka_fetch_row(SOURCE, line, pixel, cell);
    EACH(lane, 4u) loaded.lanes[lane] = value_of(vka_fetched(SOURCE, lane));
    return loaded;
}

// Stores `result`, if the pixel `is_inside` the result.
void store(const uint line, const bool is_inside, const uint pixel, const uint cell, const Cell result) {
    uint place = is_inside ? pixel : ~0u;
    if (LANES == 1u) vka_write(RESULT, line, place, bits_of(result.lanes[0]));
    if (LANES > 1u) write_values(RESULT, line, place, cell, result.lanes[0], result.lanes[1], result.lanes[2], result.lanes[3]);
}

// A weighted mean, which remembers whether all its elements are the same. Rounding must not change flat data.
struct Mean {
    Cell sum, first;
    uint differences[4];
};

Mean mean_from(const Cell first) { return Mean(filled(Value(0)), first, uint[](0u, 0u, 0u, 0u)); }

void add(inout Mean mean, const Value weight, const Cell cell) {
    EACH_LANE {
        Bits different = bits_of(cell.lanes[lane]) ^ bits_of(mean.first.lanes[lane]);
        mean.sum.lanes[lane] = multiply_add(weight, cell.lanes[lane], mean.sum.lanes[lane]);
        mean.differences[lane] |= different.x | different.y;
    }
}

Cell finished(const Mean mean) {
    Cell result = mean.sum;
    EACH_LANE result.lanes[lane] = mean.differences[lane] == 0u ? mean.first.lanes[lane] : mean.sum.lanes[lane];
    return result;
}
