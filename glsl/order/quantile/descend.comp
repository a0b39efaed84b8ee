#version 450
// Ends a round of selection: an invocation finds its target's next digit in the counts.
#include "position.glsl"
#include "targets.glsl"

layout(local_size_x = 32) in;

const uint NEXT = 0, COUNTS = 1, TARGETS = 2, KEEPS = 3;

// The first round has counted every element but the NaNs, which settles the ranks.
uvec2 first_rank(const uint line, const uint target) {
    uint n = 0u;
    for (uint digit = 0u; digit < DIGITS; digit++) n += vka_read(COUNTS, line, digit).x;
    n = counted(n, vka_read(KEEPS, line, 0u).x);
    Position position = position_of(target / 2u, max(n, 1u));
    return uvec2(target % 2u == 0u ? position.below : position.above, n);
}

void main() {
    uint line = vka_own_line(), target = vka_crew_member(), row = 0u;
    uvec2 start = vka_read(TARGETS, line, target * TARGET_VALUES), rank = vka_read(TARGETS, line, target * TARGET_VALUES + 1u);
    if ((own_parameter(KNOWN) | own_parameter(KNOWN + 1u)) == 0u) rank = first_rank(line, target);
    while (row < target && vka_read(TARGETS, line, row * TARGET_VALUES) != start) row++;
    uint digit = 0u;
    for (; digit < DIGITS - 1u; digit++) {
        uint count = vka_read(COUNTS, line, row * DIGITS + digit).x;
        if (rank.x < count) break;
        rank.x -= count;
    }
    vka_write(NEXT, line, target * TARGET_VALUES, start | vka_shl64(uvec2(digit, 0), own_parameter(SHIFT)));
    vka_write(NEXT, line, target * TARGET_VALUES + 1u, rank);
}
