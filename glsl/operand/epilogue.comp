#version 450
// Stands in for a skeleton's store: computes an expression of the results, and stores that. Its placeholders reach the expression's own operands,
// whose outer axes are those that the skeleton's output moves along.
#include <vkarray/internal/walk.glsl>

// The results of each output. They come one after another, and wait here for the last.
layout(constant_id = 0) const uint RESULTS = 1;
uvec4 lows[8], highs[8];

// Placeholders. One gives a result to the operands that stand for it, and one stores the outputs after the first.
void vka_share(const uint result, const Bits value) {}
void vka_store_later(const VkaPlace line, const uint column, const uint lanes) {}

#define EACH_RESULT [[unroll]] for (uint result = 0u; result < RESULTS; result++)

vka_export void begin() { vka_begin(); }

vka_export void store(const VkaPlace place, const uint plane, const uint column, const uint lanes, const uvec4 low, const uvec4 high) {
    EACH_RESULT {
        lows[result] = result == plane ? low : lows[result];
        highs[result] = result == plane ? high : highs[result];
    }
    if (plane + 1u == RESULTS) {
        vka_seek(place);
        vka_load(VKA_ORIGIN, column, column + lanes - 1u);
        uvec4 own_low, own_high;
        VKA_EACH_LANE {
            EACH_RESULT vka_share(result, Bits(lows[result][lane], highs[result][lane]));
            Bits bits = vka_element(lane);
            own_low[lane] = bits.x;
            own_high[lane] = bits.y;
        }
        vka_store(place, 0u, column, lanes, own_low, own_high);
        vka_store_later(place, column, lanes);
    }
}
