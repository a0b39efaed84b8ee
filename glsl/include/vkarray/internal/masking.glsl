// The accumulator's blocks as the skeletons use them, with the call's mask applied.

void vka_add_one(inout State state, const uint lane) {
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
