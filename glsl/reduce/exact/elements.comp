#version 450
// Adds elements to ledgers. An invocation keeps a window of 32 binades in registers, which takes
// nearly all the elements of real data. One that misses the window empties it and moves it.

#define VKA_BLOCKS
#define VKA_MASKS
#include "ledger.glsl"

layout(constant_id = 3) const uint KIND = 0;
const bool SINGLE = KIND == KIND_F32;

// The sum is in two's complement. There is room for 2^31 elements, which no dispatch reaches.
struct Window {
    uvec4 sum;
    uvec4 low_squares;
    uvec4 high_squares;
};

struct State {
    Window window;
    // The ledger's bit for the window's lowest.
    uint base;
    uint count;
    uint ledger;
};

// The last 16 elements, newest first, with zero for each that the window took.
struct Misses {
    uvec4 a, b, c, d;
};

struct Block {
    Window window;
    uint base;
    uint count;
    uint offered;
    bool missed;
    Misses low, high;
};

const Window EMPTY = Window(uvec4(0), uvec4(0), uvec4(0));
const Misses NONE = Misses(uvec4(0), uvec4(0), uvec4(0), uvec4(0));
const uint UNPLACED = UNBOUNDED / 2u;
// The `bit` of the least normal f32.
const uint SMALLEST_NORMAL = POINT - 149u;

Misses pushed(const Misses m, const uint word) {
    return Misses(uvec4(word, m.a.xyz), uvec4(m.a.w, m.b.xyz), uvec4(m.b.w, m.c.xyz), uvec4(m.c.w, m.d.xyz));
}

Misses popped(const Misses m) {
    return Misses(uvec4(m.a.yzw, m.b.x), uvec4(m.b.yzw, m.c.x), uvec4(m.c.yzw, m.d.x), uvec4(m.d.yzw, 0));
}

Window joined(const Window a, const Window b) {
    uint carry = 0u;
    uvec4 low = add_carrying(a.low_squares, b.low_squares, carry);
    uvec4 high = add_carrying(a.high_squares, b.high_squares, carry);
    return Window(add128(a.sum, b.sum), SQUARES ? low : uvec4(0), SQUARES ? high : uvec4(0));
}

// digits * 2^by, for `by` below 32.
Window placed(const bool negative, const uvec2 digits, const uint by) {
    Window window = EMPTY;
    if (SINGLE) {
        int value = negative ? -int(digits.x) : int(digits.x);
        window.sum = uvec4(value << by, value >> 1 >> (31u - by), value >> 31, value >> 31);
    }
    if (!SINGLE) {
        uint carry = uint(negative);
        window.sum = add_carrying(shl128(uvec4(digits, 0, 0), by) ^ (0u - carry), uvec4(0), carry);
    }
    if (SQUARES) {
        uvec4 square = SINGLE ? uvec4(vka_mul32(digits.x, digits.x), 0, 0) : mul128(digits, digits);
        uvec4 low = shl128(square, 2u * by % 32u);
        uint top = overflow(square, 2u * by % 32u).w;
        window.low_squares = by < 16u ? low : uvec4(0, low.xyz);
        window.high_squares = by < 16u ? uvec4(top, 0, 0, 0) : uvec4(low.w, top, 0, 0);
    }
    return window;
}

// Adds the window times 2^doublings to the ledger.
void spill(const State state, const uint doublings) {
    if (state.ledger == VKA_NO_LEDGER) return;
    Window window = state.window;
    uint negative = window.sum.w >> 31, side = state.ledger + POSITIVE + negative * WORDS;
    uvec4 size = add_carrying(window.sum ^ (0u - negative), uvec4(0), negative);
    deposit(side, WORDS, state.base + doublings, size, uvec4(0));
    uint bit = 2u * state.base + doublings;
    if (SQUARES) deposit(state.ledger + SQUARED, 2u * WORDS, bit, window.low_squares, window.high_squares);
}

void add_missed(inout State state, const Term term) {
    bool finite = term.bit != UNBOUNDED;
    if (!finite && state.ledger != VKA_NO_LEDGER) {
        vka_raise_flag(state.ledger + (is_nan(term) ? NANS : INFINITIES + uint(term.negative)));
    }
    if (finite && term.digits != uvec2(0) && term.bit - state.base >= 32u) {
        spill(state, 0u);
        state.window = EMPTY;
        // On a coarse grid, so that a team's windows mostly end up in the same place.
        state.base = max(term.bit | 7u, 31u) - 31u;
        if (SINGLE) state.base = clamp(state.base, SMALLEST_NORMAL, SMALLEST_NORMAL + 254u - 32u);
    }
    uvec2 digits = finite ? term.digits : uvec2(0);
    state.window = joined(state.window, placed(term.negative, digits, (term.bit - state.base) % 32u));
}

State start(const uint ledger) { return State(EMPTY, UNPLACED, 0u, ledger); }

Block open_block(const State state) { return Block(EMPTY, state.base, 0u, 0u, false, NONE, NONE); }

void add(inout Block block, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    Term term = to_term(bits, KIND);
    bool kept = all(bvec2(valid, !VKA_SKIP_NAN || !is_nan(term)));
    bool zero = SINGLE ? bits.x << 1 == 0u : term.digits == uvec2(0);
    // Any f32 is read as if it were normal. One that is not then lies outside every window.
    if (SINGLE) term = Term(term.negative, (bits.x >> 23 & 0xffu) + SMALLEST_NORMAL - 1u, uvec2(bits.x & 0x7fffffu | 0x800000u, 0));
    uint by = term.bit - block.base;
    bool fits = all(bvec2(kept, by < 32u)), missed = all(bvec3(kept, by >= 32u, !zero));
    block.window = joined(block.window, placed(term.negative, fits ? term.digits : uvec2(0), by % 32u));
    block.low = pushed(block.low, missed ? bits.x : 0u);
    if (!SINGLE) block.high = pushed(block.high, missed ? bits.y : 0u);
    block.missed = any(bvec2(block.missed, missed));
    block.count += uint(kept);
    block.offered++;
}

void close_block(inout State state, const Block block, const uint count) {
    Window window = block.window;
    // A block of f32 does not fill the upper words, so the compiler need not work them out.
    if (SINGLE) window = Window(uvec4(window.sum.xy, ivec2(int(window.sum.y) >> 31)), window.low_squares, uvec4(0));
    state.window = joined(state.window, window);
    state.count += VKA_SKIP_NAN || VKA_MASKED ? block.count : count;
    if (block.missed) {
        Misses low = block.low, high = block.high;
        [[dont_unroll]] for (uint i = 0u; i < block.offered; i++) {
            add_missed(state, to_term(Bits(low.a.x, SINGLE ? 0u : high.a.x), KIND));
            low = popped(low);
            high = popped(high);
        }
    }
}

void merge(inout State state, const State other) {
    bool together = state.base == other.base;
    if (together) state.window = joined(state.window, other.window);
    if (!together) spill(other, 0u);
    state.count += other.count;
}

void hand_in(const State state, const uint doublings) {
    spill(state, doublings);
    if (state.ledger != VKA_NO_LEDGER) deposit(state.ledger + COUNT, 3u, doublings, uvec4(state.count, 0, 0, 0), uvec4(0));
}

#include <vkarray/ledger_skeletons.glsl>
