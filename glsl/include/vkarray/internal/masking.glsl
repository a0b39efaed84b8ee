// The accumulator's blocks as the skeletons use them, with the call's mask applied.

// `VKA_TRY { ... } VKA_UNTIL(suited)` is a loop only for an accumulator that may need one.
#ifdef VKA_RETRIES
#define VKA_TRY do
#define VKA_UNTIL(suited) while (!(suited));
#define vka_suits suits
#else
#define VKA_TRY
#define VKA_UNTIL(suited)
#define vka_suits(state, block) true
#endif

void vka_add_one(inout State state, const uint lane) {
    Block block = open_block(state);
    add(block, lane, true);
#ifdef VKA_RETRIES
    // Of this first block, a compiler keeps only what `suits` reads, which costs less than a loop.
    suits(state, block);
    block = open_block(state);
    add(block, lane, true);
#endif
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
