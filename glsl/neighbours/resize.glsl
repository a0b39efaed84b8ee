// Resizes up to two axes at once. An invocation takes some results down one column. src/ops/neighbours/footprint.rs explains the weights.

#include "pixels.glsl"

layout(local_size_x = 64) in;

// The taps down and across. A loop whose count is 0 here takes it from the parameters.
layout(constant_id = 1) const uint ROW_TAPS = 0;
layout(constant_id = 2) const uint COLUMN_TAPS = 0;
const uint MAX_HELD_TAPS = 8;

// The sources that one result has along one axis.
struct Footprint {
    // The length of a source, and how far from `centre` a source's middle may lie.
    int source_length, reach, cap, centre;
    int first, last;
    Real scale, scale_of_last;
};

const uint DOWN = OWN_PARAMETERS, ACROSS = DOWN + 7u, FIRST_RESULT = ACROSS + 7u, FIRST_SOURCE = FIRST_RESULT + 1u, RUN = FIRST_SOURCE + 1u;
// The parameters of an axis, from DOWN or ACROSS on.
const uint RESULTS = 0, SOURCES = 1, TAPS = 2, RESULT_LENGTH = 3, SOURCE_LENGTH = 4, REACH = 5, CAP = 6;

uint taps_of(const uint axis) {
    uint known = axis == DOWN ? ROW_TAPS : COLUMN_TAPS;
    return known > 0u ? known : vka_parameter(axis + TAPS);
}

int height_at(const Footprint own, const int source) {
    return clamp(own.reach - abs((2 * source + 1) * own.source_length - own.centre), 0, own.cap);
}

Footprint footprint_of(const uint axis, const uint result) {
    Footprint own;
    own.source_length = int(vka_parameter(axis + SOURCE_LENGTH));
    own.reach = int(vka_parameter(axis + REACH));
    own.cap = int(vka_parameter(axis + CAP));
    own.centre = int((2u * result + 1u) * vka_parameter(axis + RESULT_LENGTH));
    own.first = int(uint(max(own.centre + own.source_length - own.reach, 0)) / uint(2 * own.source_length));
    own.last = own.first - 1;
    Real total = Real(0);
    EACH(tap, taps_of(axis)) {
        int source = own.first + int(tap), height = mix(0, height_at(own, source), source < int(vka_parameter(axis + SOURCES)));
        total += Real(height);
        own.last += min(height, 1);
    }
    // The taps past the last source share its weight. With a weight of 0 they would turn its infinity into NaN.
    own.scale = vka_near_quotient(Real(1), total);
    own.scale_of_last = vka_near_quotient(own.scale, Real(own.first + int(taps_of(axis)) - own.last));
    return own;
}

uint source_of(const Footprint own, const uint tap) { return uint(min(own.first + int(tap), own.last)); }

Real weight_of(const Footprint own, const uint tap) {
    int source = int(source_of(own, tap));
    return Real(height_at(own, source)) * mix(own.scale, own.scale_of_last, source == own.last);
}

void main() {
    uint line = vka_own_line(), rest = vka_crew_member(), cell = take_coordinate(rest, cells());
    uint width = vka_parameter(ACROSS + RESULTS), column = take_coordinate(rest, width);
    Footprint across = footprint_of(ACROSS, column);
    Real held[MAX_HELD_TAPS];
    EACH(tap, COLUMN_TAPS) held[tap] = weight_of(across, tap);

    uint row = rest * vka_parameter(RUN), end = min(row + vka_parameter(RUN), vka_parameter(DOWN + RESULTS));
    for (; row < end; row++) {
        Footprint down = footprint_of(DOWN, vka_parameter(FIRST_RESULT) + row);
        uint source_width = vka_parameter(ACROSS + SOURCES), top = vka_parameter(FIRST_SOURCE);
        Mean mean = mean_from(load(line, (source_of(down, 0u) - top) * source_width + source_of(across, 0u), cell));
        EACH(step, taps_of(DOWN)) {
            uint start = (source_of(down, step) - top) * source_width;
            Real of_row = weight_of(down, step);
            EACH(tap, taps_of(ACROSS)) {
                Real of_column = COLUMN_TAPS > 0u ? held[tap] : weight_of(across, tap);
                add(mean, of_row * of_column, load(line, start + source_of(across, tap), cell));
            }
        }
        store(line, true, row * width + column, cell, finished(mean));
    }
}
