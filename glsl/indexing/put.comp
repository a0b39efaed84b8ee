#version 450
// Stores values at their places on a line, and leaves the rest of it alone. The places rise, and only the first of equal ones counts.
#include <vkarray/lines.glsl>

layout(local_size_x = 64) in;

const uint PLACES = 0, VALUES = 1, TARGET = 2;
// The parameter: the place at which this part of the target starts, in two words.
const uint START = 0;

void main() {
    uint line = vka_own_line();
    uvec2 start = uvec2(vka_parameter(START), vka_parameter(START + 1u));
    for (uint at = vka_crew_member(); at < vka_length(PLACES); at += vka_crew_size()) {
        uvec2 place = vka_read(PLACES, line, at), within = vka_sub64(place, start);
        bool is_first = any(bvec2(at == 0u, vka_read(PLACES, line, max(at, 1u) - 1u) != place));
        if (all(bvec2(is_first, within.y == 0u))) vka_write(TARGET, line, within.x, vka_read(VALUES, line, at));
    }
}
