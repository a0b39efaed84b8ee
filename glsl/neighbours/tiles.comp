#version 450
// Filters two axes in shared memory. A workgroup loads each source of its tile once, with the rim that the taps reach.
#define VKA_REAL 32
#include "filtering.glsl"

const uint GROUP = 128;
layout(local_size_x = GROUP) in;

// The results of a tile, and the taps, along the slower axis and the faster.
layout(constant_id = 2) const uint ROWS = 1;
layout(constant_id = 3) const uint COLUMNS = 1;
layout(constant_id = 4) const uint ROW_TAPS = 1;
layout(constant_id = 5) const uint COLUMN_TAPS = 1;
// Whether the filter is a mean along each axis in turn. WEIGHTS then has only those of the slower axis.
layout(constant_id = 6) const bool IS_SEPARABLE = false;
const uint COLUMN_WEIGHTS = 3;

const uint HEIGHT = ROWS + ROW_TAPS - 1u, WIDTH = COLUMNS + COLUMN_TAPS - 1u;
// A separable filter keeps its means along the rows after the sources.
const uint MEANS = HEIGHT * WIDTH;

// Each lane has a plane of its own, so that neighbouring invocations use different banks.
const uint WORDS = 4096, PLANE = WORDS / LANES;
shared float planes[WORDS];

void keep(const uint at, const Cell cell) { EACH_LANE planes[lane * PLANE + at] = cell.lanes[lane]; }

Cell kept(const uint at) {
    Cell cell = filled(0.0);
    EACH_LANE cell.lanes[lane] = planes[lane * PLANE + at];
    return cell;
}

Cell mean_of(const uint first, const uint stride, const uint taps, const uint weights) {
    Mean mean = mean_from(kept(first));
    for (uint tap = 0u; tap < taps; tap++) add(mean, weight_at(weights, tap), kept(first + tap * stride));
    return finished(mean);
}

// Each row has a sum of its own, which keeps the error near the root of the number of taps.
Cell filtered(const uint first) {
    Cell total = filled(0.0);
    for (uint row = 0u; row < ROW_TAPS; row++) {
        Mean of_row = mean_from(total);
        for (uint tap = 0u; tap < COLUMN_TAPS; tap++) add(of_row, weight_at(WEIGHTS, row * COLUMN_TAPS + tap), kept(first + row * WIDTH + tap));
        EACH_LANE total.lanes[lane] += of_row.sum.lanes[lane];
    }
    return total;
}

#define SHARED_OUT(at, count) for (uint at = gl_LocalInvocationIndex; at < (count); at += GROUP)

void main() {
    Axis down = axis_of(0u), across = axis_of(1u);
    uint rest = gl_WorkGroupID.x, cell = take_coordinate(rest, cells());
    uint left = take_coordinate(rest, (across.results + COLUMNS - 1u) / COLUMNS) * COLUMNS;
    uint top = take_coordinate(rest, (down.results + ROWS - 1u) / ROWS) * ROWS, line = rest;

    SHARED_OUT(at, HEIGHT * WIDTH) keep(at, source_at(line, joined(along(down, top + at / WIDTH), along(across, left + at % WIDTH)), cell));
    barrier();
    if (IS_SEPARABLE) {
        SHARED_OUT(at, HEIGHT * COLUMNS) keep(MEANS + at, mean_of(at / COLUMNS * WIDTH + at % COLUMNS, 1u, COLUMN_TAPS, COLUMN_WEIGHTS));
        barrier();
    }
    SHARED_OUT(at, ROWS * COLUMNS) {
        uint row = at / COLUMNS, column = at % COLUMNS;
        Cell result;
        if (IS_SEPARABLE) result = mean_of(MEANS + at, COLUMNS, ROW_TAPS, WEIGHTS);
        if (!IS_SEPARABLE) result = filtered(row * WIDTH + column);
        bool is_inside = all(bvec2(top + row < down.results, left + column < across.results));
        store(line, is_inside, (top + row) * down.result_stride + left + column, cell, result);
    }
}
