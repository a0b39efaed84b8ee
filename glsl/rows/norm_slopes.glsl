// All three gradients of a norm. A line is a band of rows, which one workgroup takes. It reduces each row, and then reads
// the band again from a cache: down each column, so that the column's sums stay in registers.

#extension GL_EXT_control_flow_attributes : require
#define VKA_REAL 32
#include <vkarray/lines.glsl>

layout(local_size_x = GROUP) in;

// The slots. A line of SUMS has the band's share of the scale's gradient, and then that of the shift's.
const uint X = 0, SEED = 1, SCALE_SLOT = 2, SLOPE = 3, SUMS = 4;
const uint BAND = 8, BLOCK = 4;

// Whether a row may end within a block.
layout(constant_id = 5) const bool RAGGED = true;

float fetched(const uint slot, const uint lane) { return uintBitsToFloat(vka_fetched(slot, lane).x); }

// The accumulator of `standardize` gets its elements from the slots.
const bool VKA_SKIP_NAN = false, VKA_MASKED = false;
#define vka_element(lane) vka_fetched(X, lane)
#define vka_element_of(which, lane) vka_bits(fetched(SEED, lane) * fetched(SCALE_SLOT, lane))
#define vka_argument() 0u
#define vka_argument_at(index) vka_parameter(index)
#include "standardize.glsl"

uint rows() { return vka_parameter(3u); }
uint columns() { return vka_parameter(4u); }
bool is_inside(const uint column) { return !RAGGED || column < columns(); }

// The results of the accumulator.
struct Row {
    Real factor;
    Pair centre;
    Real inverse;
    // The means of the scaled seed, if it is to be taken out, and of that times the normalised elements.
    Real seed;
    Real along;
};

shared State offered[GROUP];
shared Row band[BAND];

void fetch(const uint line, const uint row, const uint quad) {
    vka_fetch_row(X, line, row, quad);
    vka_fetch_row(SEED, line, row, quad);
}

State own_share(const uint line, const uint row, const uint quads) {
    State state = start();
    State trial = state;
    // This loop tests at its top, for the reason in <vkarray/internal/masking.glsl>.
    for (bool suited = false; !suited; suited = suits(trial, state)) {
        trial = state;
        for (uint first = gl_LocalInvocationIndex; first < quads; first += BLOCK * GROUP) {
            Block block = open_block(trial);
            [[unroll]] for (uint step = 0u; step < BLOCK; step++) {
                uint quad = first + step * GROUP;
                fetch(line, row, quad);
                vka_fetch(SCALE_SLOT, line, quad);
                [[unroll]] for (uint lane = 0u; lane < 4u; lane++) add(block, lane, is_inside(4u * quad + lane));
            }
            close_block(trial, block, block.moments.count);
        }
    }
    return trial;
}

Real result_of(const State state, const uint result) { return vka_real(finish(state, result)); }

Row row_of(const State state) {
    Pair centre = Pair(result_of(state, 1u), result_of(state, 2u));
    return Row(result_of(state, 0u), centre, result_of(state, 3u), ABOUT_ZERO ? Real(0) : result_of(state, 4u), result_of(state, 5u));
}

void write(const uint slot, const uint line, const uint row, const uint column, const Real value) {
    vka_write(slot, line, is_inside(column) ? row * columns() + column : ~0u, vka_bits(value));
}

void main() {
    uint line = gl_WorkGroupID.x, own = gl_LocalInvocationIndex, quads = (columns() + 3u) / 4u;
    for (uint row = 0u; row < rows(); row++) {
        State state = own_share(line, row, quads);
        for (uint half_team = GROUP / 2u; half_team > 0u; half_team /= 2u) {
            offered[own] = state;
            barrier();
            if (own < half_team) merge(state, offered[own + half_team]);
            barrier();
        }
        if (own == 0u) band[row] = row_of(state);
    }
    barrier();

    for (uint quad = own; quad < quads; quad += GROUP) {
        vec4 by_scale = vec4(0), by_shift = vec4(0);
        vka_fetch(SCALE_SLOT, line, quad);
        for (uint row = 0u; row < rows(); row++) {
            Row of = band[row];
            fetch(line, row, quad);
            [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
                Real seed = fetched(SEED, lane), unit = ((fetched(X, lane) * of.factor - of.centre.x) - of.centre.y) * of.inverse;
                write(SLOPE, line, row, 4u * quad + lane, (seed * fetched(SCALE_SLOT, lane) - of.seed - unit * of.along) * of.inverse * of.factor);
                by_scale[lane] += seed * unit;
                by_shift[lane] += seed;
            }
        }
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            write(SUMS, line, 0u, 4u * quad + lane, by_scale[lane]);
            write(SUMS, line, 1u, 4u * quad + lane, by_shift[lane]);
        }
    }
}
