// The accumulator's blocks as the skeletons use them, with the call's mask applied.

// For an accumulator that may retry, a run is taken in stretches, each of which is repeated until it suits the state. That
// keeps the test out of the loop over blocks, where it would slow a CPU by a quarter. Any other has one stretch, and no loop.
//
// These loops test at their tops. After one that tests at its end, Mesa 22's lavapipe gives an invocation the values of
// a pass that only its neighbours made.
#ifdef VKA_RETRIES
const bool VKA_RETRYING = true;
const uint VKA_STRETCH = 16;
#define vka_stretch_end(from, end, stride) min(from + VKA_STRETCH * (stride), end)
#define VKA_UNTIL(is_done) while (!(is_done))
#define VKA_LEAVE_IF(is_done) if (is_done) break;
#define vka_suits suits
#define vka_admit admit
#else
const bool VKA_RETRYING = false;
#define vka_stretch_end(from, end, stride) (end)
#define VKA_UNTIL(is_done)
#define VKA_LEAVE_IF(is_done)
bool vka_suits(const State trial, inout State state) { return true; }
void vka_admit(inout State state, const uint lane) {}
#endif

void vka_add_one(inout State state, const uint lane) {
    vka_admit(state, lane);
    Block block = open_block(state);
    add(block, lane, true);
    close_block(state, block, 1u);
}

#if !defined(VKA_BLOCKS) || defined(VKA_MASKS)
#define VkaBlock Block
#define vka_open_block open_block
#define vka_close_block close_block
#define vka_add(block, lane, valid) add(block, lane, VKA_MASKED ? all(bvec2(valid, vka_is_selected(lane))) : valid)
#else
struct VkaBlock {
    Block block;
    State masked;
};

VkaBlock vka_open_block(const State state) { return VkaBlock(open_block(state), state); }

void vka_add(inout VkaBlock both, const uint lane, const bool valid) {
    if (!VKA_MASKED) add(both.block, lane, valid);
    else if (valid && vka_is_selected(lane)) vka_add_one(both.masked, lane);
}

void vka_close_block(inout State state, const VkaBlock both, const uint count) {
    if (VKA_MASKED) state = both.masked;
    else close_block(state, both.block, count);
}
#endif
