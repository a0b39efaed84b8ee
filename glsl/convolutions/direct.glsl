// An invocation computes a block of one channel of a convolution's result: a quad of neighbours in each of some rows. A line is that
// channel of one image. With the taps and the steps as constants, a compiler merges the loads that the block's windows share.

#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>
#include "../products/value.glsl"

layout(local_size_x = 64) in;

const uint SOURCE = 0, WEIGHTS = 1, RESULT = 2, FIRST_OF_PATCHES = 2;
#include "../products/patches.glsl"

layout(constant_id = 0) const uint ROWS = 1;
// The taps and the steps along the two fastest axes, which then have no dilation; or 0 taps, to take them from the parameters.
layout(constant_id = 1) const uint TAPS_ACROSS = 0;
layout(constant_id = 2) const uint TAPS_DOWN = 0;
layout(constant_id = 3) const uint STEP_ACROSS = 1;
layout(constant_id = 4) const uint STEP_DOWN = 1;

uint result_channels() { return vka_parameter(0u); }
uint results_of_group() { return vka_parameter(1u); }

Value sums[ROWS][4], totals[ROWS][4];
#define EACH_RESULT EACH(row, ROWS) EACH(lane, 4u)

void add_unrolled(const Offset corner, const uint first_weight) {
    EACH(down, TAPS_DOWN) EACH(across, TAPS_ACROSS) {
        Value weight = value_of(vka_read(WEIGHTS, 0u, first_weight + down * TAPS_ACROSS + across));
        EACH_RESULT {
            Offset tap = offset_by(uvec3(lane * STEP_ACROSS + across, row * STEP_DOWN + down, 0), 0u);
            sums[row][lane] = multiply_add(weight, patch_element(corner, tap), sums[row][lane]);
        }
    }
}

void add_in_a_loop(const Offset corner, const uint first_weight, const uint taps) {
    for (uint number = 0u; number < taps; number++) {
        Value weight = value_of(vka_read(WEIGHTS, 0u, first_weight + number));
        Offset tap = offset_of_tap(number);
        EACH_RESULT {
            uvec3 moved = uvec3(lane * spatial[0].step, row * spatial[1].step, 0);
            sums[row][lane] = multiply_add(weight, patch_element(offset_by(corner.place + moved, 0u), Offset(tap.place, tap.index + corner.index)), sums[row][lane]);
        }
    }
}

void main() {
    begin_patches();
    uint line = vka_own_line(), number = vka_line_number(line).x, image = number / result_channels(), own = number % result_channels();
    uvec3 results = uvec3(1), first, place;
    uint taps = 1u;
    EACH(axis, AXES) {
        results[axis] = spatial[axis].results.value;
        taps *= spatial[axis].taps.value;
    }
    uvec2 blocks = (results.xy + uvec2(3u, ROWS - 1u)) / uvec2(4u, ROWS);
    uint row_of_blocks = vka_crew_member() / blocks.x;
    first = uvec3(4u * (vka_crew_member() % blocks.x), ROWS * (row_of_blocks % blocks.y), row_of_blocks / blocks.y);
    EACH(axis, 3u) place[axis] = spatial[axis].first + first[axis] * spatial[axis].step;

    EACH_RESULT totals[row][lane] = Value(0);
    for (uint channel = 0u; channel < channels.value; channel++) {
        uint plane = image * image_stride + (own / results_of_group() * channels.value + channel) * channel_stride;
        uint first_weight = (own * channels.value + channel) * taps;
        EACH_RESULT sums[row][lane] = Value(0);
        if (TAPS_ACROSS > 0u) add_unrolled(offset_by(place, plane), first_weight);
        if (TAPS_ACROSS == 0u) add_in_a_loop(Offset(place, plane), first_weight, taps);
        EACH_RESULT totals[row][lane] = plus(totals[row][lane], sums[row][lane]);
    }
    EACH(row, ROWS) {
        uint at = first.y + row < results.y ? first.z * results.y + first.y + row : ~0u;
        write_values(RESULT, line, at, first.x / 4u, totals[row][0], totals[row][1], totals[row][2], totals[row][3]);
    }
}
