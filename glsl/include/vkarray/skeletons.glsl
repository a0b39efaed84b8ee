// Every way of walking a reduction, around the accumulator defined before this is included.

#ifndef VKA_BLOCKS
#define Block State
Block open_block(const State state) { return start(); }
void add(inout Block block, const uint lane, const bool valid) {
    // An invalid lane holds some value too, and dropping its effect is cheaper than a branch.
    Block added = block;
    vka_lane = lane;
    add(added, vka_element(lane));
    if (valid) block = added;
}
void close_block(inout State state, const Block block, const uint count) { merge(state, block); }
#endif

#include <vkarray/internal/masking.glsl>
#include <vkarray/internal/team.glsl>
#include <vkarray/internal/deliver.glsl>

#include <vkarray/internal/along.glsl>
#include <vkarray/internal/rows.glsl>
#include <vkarray/internal/across.glsl>
#include <vkarray/internal/bands.glsl>
#include <vkarray/internal/streams.glsl>
#include <vkarray/internal/merge.glsl>
#include <vkarray/internal/repeat.glsl>
#include <vkarray/internal/group_states.glsl>
#include <vkarray/internal/ranges.glsl>
