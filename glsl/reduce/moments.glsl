// The variance or its root, and before it the mean if that is wanted.
#include "running_moments.glsl"

layout(constant_id = 0) const bool ROOT = false;

#define State Moments
#define Block MomentBlock

State start() { return no_moments(); }

Bits finish(const State state, const uint result) {
    return vka_bits(WITH_MEAN && result == 0u ? mean_of(state) : spread(variance_of(state), ROOT));
}

#include <vkarray/skeletons.glsl>
