#version 450
// The least element, and the greatest.

#include <vkarray/accumulator.glsl>
#include "extremes.glsl"

#define VKA_BLOCKS
#define VKA_MASKS
#define State Extremes
#define Block Extremes

State start() { return no_extremes(); }
Block open_block(const State state) { return state; }
void close_block(inout State state, const Block block, const uint count) { state = block; }
Bits finish(const State state, const uint result) { return extreme_of(state, result == 1u); }

#include <vkarray/skeletons.glsl>
