// A round of selection: counts the next digit of the keys that start as a target's does. NaNs are left out.
#include "position.glsl"
#include "targets.glsl"

const uint ELEMENTS = 0, COUNTS = 1, TARGETS = 2;

// The rows of counts: one for each target whose key may start differently. There is one in the first round.
layout(constant_id = 2) const uint ROWS = 1;
const uint MAX_ROWS = 2u * MAX_QS, NO_BIN = ~0u;

uvec2 starts[MAX_ROWS], known;
uint line, len, shift;

// Reads the parameters, and gives the range of the piece's quads that this workgroup takes.
uvec2 open_round(const uint group) {
    open_keys();
    line = vka_own_line();
    shift = own_parameter(SHIFT);
    known = uvec2(own_parameter(KNOWN), own_parameter(KNOWN + 1u));
    [[unroll]] for (uint row = 0u; row < ROWS; row++) starts[row] = vka_read(TARGETS, line, row * TARGET_VALUES);
    len = vka_length(ELEMENTS);
    uint quads = (len + 3u) / 4u, stretch = (quads + vka_crew_size() - 1u) / vka_crew_size() * group;
    return min((vka_crew_member() / group + uvec2(0, 1)) * stretch, quads);
}

uint bin_of(const Bits element) {
    uvec2 key = key_of(element);
    uint bin = NO_BIN;
    [[unroll]] for (uint row = 0u; row < ROWS; row++) {
        bool matches = WIDE ? (key & known) == starts[row] : (key.x & known.x) == starts[row].x;
        bin = min(bin, matches ? row * DIGITS + digit_of(key, shift) : NO_BIN);
    }
    return is_nan(element) ? NO_BIN : bin;
}

// The bins of a quad's four elements. Lanes past the line, and all lanes of a quad at or after `end`, get NO_BIN.
uvec4 bins_at(const uint quad, const uint end) {
    vka_fetch(ELEMENTS, line, quad);
    uvec4 bins;
    [[unroll]] for (uint lane = 0u; lane < 4u; lane++) bins[lane] = bin_of(vka_fetched(ELEMENTS, lane));
    return mix(uvec4(NO_BIN), bins, lessThan(4u * quad + uvec4(0, 1, 2, 3), uvec4(min(4u * end, len))));
}
