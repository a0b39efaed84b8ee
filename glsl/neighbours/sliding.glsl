// Filters in registers. An invocation has a run of results along one axis, and a window of as many sources, which slides along by one
// for each tap. So a tap takes one load for the whole run. With a run of 1, this is the direct filter.

#include "filtering.glsl"

layout(local_size_x = 64) in;

// The results of an invocation: RUNS runs side by side, each of RUN. Runs load many of the same sources, which a compiler merges.
layout(constant_id = 2) const uint RUN = 1;
layout(constant_id = 3) const uint RUNS = 1;
const uint MAX_RUNS = 4;
// The taps along the runs, across them, and on the third axis. A loop whose count is 0 here takes it from the parameters.
layout(constant_id = 4) const uint ALONG_TAPS = 0;
layout(constant_id = 5) const uint ACROSS_TAPS = 0;
layout(constant_id = 6) const uint DEEP_TAPS = 0;
// Whether neighbours in memory lie along the runs. Neighbouring invocations then do too.
layout(constant_id = 7) const bool ALONG_IS_FASTEST = false;
// Whether there are so many taps that sums must start afresh now and then, which keeps their error near the root of that number.
layout(constant_id = 8) const bool IS_LONG = false;
// Whether a result whose sources are all equal is that very value. It is for a mean along one axis.
layout(constant_id = 9) const bool KEEPS_FLAT = false;
// With ALONG_IS_FASTEST, this many neighbouring invocations each go through a stretch of the axis of their own.
layout(constant_id = 10) const uint STRETCHES = 1;

uint taps_per_sum() { return vka_parameter(OWN_PARAMETERS + 23u); }

// Apple's open driver puts a large array of structures in memory before it unrolls, so these are no larger than they need be.
Cell window[RUNS][RUN], sums[RUNS][RUN], totals[RUNS][RUN];
// For each lane, how many sources just before the window's first are equal to that one.
uint equal_before[4], taps_in_sums = 0u;

#define EACH_RESULT EACH(run, RUNS) EACH(at, RUN)

void note_step(const Cell earlier, const Cell later) {
    EACH_LANE {
        bool is_same = bits_of(earlier.lanes[lane]) == bits_of(later.lanes[lane]);
        equal_before[lane] = mix(0u, equal_before[lane] + 1u, is_same);
    }
}

void close_sums() {
    EACH_RESULT EACH_LANE {
        totals[run][at].lanes[lane] = plus(totals[run][at].lanes[lane], sums[run][at].lanes[lane]);
        sums[run][at].lanes[lane] = Value(0);
    }
    taps_in_sums = 0u;
}

// Adds every tap along the runs, which start at `first` on their axis. `sides` has the place of each run on the other axes.
void slide(const uint line, const uint cell, const uint first, const Place sides[MAX_RUNS], const uint first_weight) {
    Axis axis = axis_of(0u);
    EACH(run, RUNS) {
        window[run][0] = filled(Value(0));
        EACH(at, RUN - 1u) window[run][at + 1u] = source_at(line, joined(sides[run], along(axis, first + at)), cell);
    }
    EACH(tap, ALONG_TAPS > 0u ? ALONG_TAPS : axis.taps) {
        Cell leaving = window[0][0];
        EACH(run, RUNS) {
            EACH(at, RUN - 1u) window[run][at] = window[run][at + 1u];
            window[run][RUN - 1u] = source_at(line, joined(sides[run], along(axis, first + RUN - 1u + tap)), cell);
        }
        if (KEEPS_FLAT) note_step(leaving, window[0][0]);
        Value weight = weight_at(WEIGHTS, first_weight + tap * axis.weight_stride);
        EACH_RESULT EACH_LANE sums[run][at].lanes[lane] = multiply_add(weight, window[run][at].lanes[lane], sums[run][at].lanes[lane]);
        if (IS_LONG) {
            if (++taps_in_sums == taps_per_sum()) close_sums();
        }
    }
}

void main() {
    Axis sliding = axis_of(0u), across = axis_of(1u), deep = axis_of(2u);
    uint line = vka_own_line(), rest = vka_crew_member(), cell = take_coordinate(rest, cells());
    uvec2 blocks = (uvec2(sliding.results, across.results) + uvec2(RUN, RUNS) - 1u) / uvec2(RUN, RUNS), first;
    if (ALONG_IS_FASTEST) {
        uint each = (blocks.x + STRETCHES - 1u) / STRETCHES, turn = take_coordinate(rest, each * STRETCHES);
        first.x = turn % STRETCHES * each + turn / STRETCHES;
    }
    first.y = take_coordinate(rest, blocks.y);
    if (!ALONG_IS_FASTEST) first.x = take_coordinate(rest, blocks.x);
    first *= uvec2(RUN, RUNS);

    EACH_RESULT sums[run][at] = totals[run][at] = filled(Value(0));
    EACH_LANE equal_before[lane] = 0u;
    EACH(layer, DEEP_TAPS > 0u ? DEEP_TAPS : deep.taps) EACH(tap, ACROSS_TAPS > 0u ? ACROSS_TAPS : across.taps) {
        Place sides[MAX_RUNS];
        EACH(run, RUNS) sides[run] = joined(along(deep, rest + layer), along(across, first.y + (run + tap)));
        slide(line, cell, first.x, sides, layer * deep.weight_stride + tap * across.weight_stride);
    }
    if (IS_LONG) close_sums();

    EACH_RESULT {
        Cell result = IS_LONG ? totals[run][at] : sums[run][at];
        // The window has ended on each result's last source.
        if (KEEPS_FLAT && at > 0u) note_step(window[run][at - 1u], window[run][at]);
        if (KEEPS_FLAT) EACH_LANE result.lanes[lane] = equal_before[lane] >= sliding.taps - 1u ? window[run][at].lanes[lane] : result.lanes[lane];
        uvec2 own = first + uvec2(at, run);
        uint pixel = own.x * sliding.result_stride + own.y * across.result_stride + rest * deep.result_stride;
        store(line, all(lessThan(own, uvec2(sliding.results, across.results))), pixel, cell, result);
    }
}
