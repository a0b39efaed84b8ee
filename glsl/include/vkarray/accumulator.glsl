// Include this first in an accumulator, and <vkarray/skeletons.glsl> last. In between, define:
//
//   struct State { ... };                      // plain numbers, at most 64 bytes
//   State start();                             // of no elements
//   void add(inout State state, const Bits x); // x is in the accumulator's input dtype
//   void merge(inout State state, const State other);
//   Bits finish(const State state, const uint result);
//
// Elements are added in short blocks, each to a fresh state, and the blocks are merged in no
// particular order.
//
// To treat a block differently from a total, define VKA_BLOCKS and, in place of `add`:
//
//   struct Block { ... };
//   Block open_block(const State state);
//   void add(inout Block block, const uint lane, const bool valid); // reads vka_element(lane)
//   void close_block(inout State state, const Block block, const uint count);
//
// A block has 1 to 16 valid elements, of which the first is one. `Bits vka_element(const uint lane)`
// gives an element. `add` may also be called on values that are not elements, and its effect dropped.

#include <vkarray/internal/walk.glsl>

// Whether the call asks to leave NaNs out. An accumulator of floats must honour it.
layout(constant_id = 108) const bool VKA_SKIP_NAN = false;

// The call's one run-time number, such as the degrees of freedom to subtract.
uint vka_argument() { return vka_param(VKA_ARGUMENT); }

// A placeholder: the row-major index of the lane's element among those reduced with it.
uvec2 vka_position(const uint lane) { return uvec2(0); }
