// Adds f32 elements and their squares to a `State` of limbs. The state has `sum`, `squares`, `unbounded` and `count`.

#define Block State

Block open_block(const State state) { return state; }

// The square of x, as the four limbs that start at twice x's first limb.
ivec4 square_of(const Addend x) {
    uvec2 square = vka_mul32(x.digits, x.digits);
    bool starts_later = 2u * x.by >= LIMB_BITS;
    uint by = 2u * x.by - (starts_later ? LIMB_BITS : 0u);
    uvec2 halves = uvec2(square.x & LIMB_MASK, square.x >> 24 | square.y << 8);
    uvec3 limbs = uvec3(halves << by & LIMB_MASK, 0) | uvec3(0, halves >> (LIMB_BITS - by));
    return ivec4(mix(uvec4(limbs, 0), uvec4(0, limbs), bvec4(starts_later)));
}

#define ADD_SQUARE(part) block.squares[2u * limb + part] += square[part] & is_here

void add(inout Block block, const uint lane, const bool valid) {
    Addend x = addend(vka_element(lane).x, valid);
    ivec4 square = square_of(x);
    block.unbounded |= x.unbounded;
    block.count += uint(x.is_kept);
    AT_FIRST_LIMB(x, block.sum[limb] += x.low & is_here; block.sum[limb + 1u] += x.high & is_here;
                  ADD_SQUARE(0u); ADD_SQUARE(1u); ADD_SQUARE(2u); ADD_SQUARE(3u))
}

void close_block(inout State state, const Block block, const uint count) {
    state = block;
    PASS_CARRIES_ON(state.sum)
    PASS_CARRIES_ON(state.squares)
}
