#version 450
// An invocation goes through a share of a line, and holds its best few elements in order. It leaves their positions, as the
// candidates of the next dispatch; or if it has had the whole line, the results.
#include "keys.glsl"

layout(local_size_x = 32) in;

// The first dispatch has no candidates, and looks at every element. Only the last has values to store.
const uint ELEMENTS = 0, CANDIDATES = 1, POSITIONS = 2, VALUES = 3;
// The parameters: how many to find; and how far apart the shares start, and the elements of one share lie, and how many those are.
const uint WANTED = 0, START = 1, STEP = 2, RUN = 3;

layout(constant_id = 2) const uint HELD = 1;
layout(constant_id = 3) const bool HAS_CANDIDATES = false;
layout(constant_id = 4) const bool GIVES_RESULTS = false;
// Whether a NaN gets the position -1.
layout(constant_id = 5) const bool SKIPS_NAN = false;

const uint MAX_HELD = 16;
// An entry is an element's position and its key. This one comes after any other.
const uvec3 NONE = uvec3(~0u);

bool is_better(const uvec3 a, const uvec3 b) {
    bool is_lower = a.y == b.y ? a.x < b.x : a.y < b.y;
    return WIDE ? (a.z == b.z ? is_lower : a.z < b.z) : is_lower;
}

void main() {
    open_keys();
    uint line = vka_own_line(), member = vka_crew_member(), count = vka_length(HAS_CANDIDATES ? CANDIDATES : ELEMENTS);
    uvec3 best[MAX_HELD];
    [[unroll]] for (uint place = 0u; place < HELD; place++) best[place] = NONE;

    for (uint step = 0u; step < own_parameter(RUN); step++) {
        uint at = member * own_parameter(START) + step * own_parameter(STEP);
        uint position = HAS_CANDIDATES ? vka_read(CANDIDATES, line, at).x : at;
        uvec3 entry = uvec3(position, key_of(vka_read(ELEMENTS, line, position)));
        entry = mix(entry, NONE, bvec3(any(bvec2(at >= count, position == NONE.x))));
        if (is_better(entry, best[HELD - 1u])) {
            [[unroll]] for (uint place = 0u; place < HELD; place++) {
                uvec3 held = best[place];
                bvec3 displaces = bvec3(is_better(entry, held));
                best[place] = mix(held, entry, displaces);
                entry = mix(entry, held, displaces);
            }
        }
    }

    uint wanted = own_parameter(WANTED);
    for (uint rank = 0u; rank < wanted; rank++) {
        Bits element = vka_read(ELEMENTS, line, best[0].x);
        vka_write(POSITIONS, line, member * wanted + rank, SKIPS_NAN && is_nan(element) ? Bits(~0u) : Bits(best[0].x, 0));
        if (GIVES_RESULTS) vka_write(VALUES, line, rank, element);
        [[unroll]] for (uint place = 1u; place < HELD; place++) best[place - 1u] = best[place];
    }
}
