// Counts the keys of each line into two words for each bin, with integer atomics. A dispatch counts only a range of the
// bins.
#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>

// The slots. The keys are u64.
const uint KEYS = 0, COUNTS = 1;

uint line, len, bins, first_bin;

// Reads the parameters, and gives the range of the piece's quads that this workgroup takes.
uvec2 open_stretch(const uint group) {
    line = vka_own_line();
    len = vka_length(KEYS);
    bins = vka_length(COUNTS) / 2u;
    first_bin = vka_parameter(0u);
    uint quads = (len + 3u) / 4u, stretch = (quads + vka_crew_size() - 1u) / vka_crew_size() * group;
    return min((vka_crew_member() / group + uvec2(0, 1)) * stretch, quads);
}

// The bin of a lane of the fetched quad, or `bins` for a key that is not counted.
uint bin_at(const uint quad, const uint lane) {
    Bits key = vka_fetched(KEYS, lane);
    return all(bvec2(key.y == 0u, 4u * quad + lane < len)) ? min(key.x - first_bin, bins) : bins;
}

uvec4 bins_at(const uint quad) {
    vka_fetch(KEYS, line, quad);
    return uvec4(bin_at(quad, 0u), bin_at(quad, 1u), bin_at(quad, 2u), bin_at(quad, 3u));
}

void add_to_count(const uint bin, const uint count) {
    if (count != 0u && vka_atomic_add(COUNTS, line, 2u * bin, count) > ~count) vka_atomic_add(COUNTS, line, 2u * bin + 1u, 1u);
}
