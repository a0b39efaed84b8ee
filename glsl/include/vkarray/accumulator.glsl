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
//
// A mask, groups and ranges need nothing of an accumulator. Under a mask or groups, a block has one element. To keep longer blocks
// under a mask, define VKA_MASKS. Any element may then be invalid, and `close_block` cannot go by its count.
//
// If a state can prove unfit for its elements, say because its scale is wrong, define VKA_RETRIES and VKA_MASKS, and
//
//   bool suits(const State trial, inout State state);
//   void admit(inout State state, const uint lane);
//
// `trial` is the state with a few more blocks added. To have those added again, `suits` changes the state and gives false,
// a few times at most. Where elements come singly, `admit` prepares the state for each instead. Scans call neither.
//
// `x` and `vka_element` are the first input. With more inputs, the simple `add` reads the others with
// `vka_input`, and that of a block with `vka_element_of`.

#include <vkarray/internal/walk.glsl>

// Whether the call asks to leave NaNs out. An accumulator of floats must honour it.
layout(constant_id = 108) const bool VKA_SKIP_NAN = false;

// Which input is the call's mask, or 0 if it has none.
layout(constant_id = 125) const uint VKA_MASK_INPUT = 0;
const bool VKA_MASKED = VKA_MASK_INPUT != 0u;

// The call's one run-time number, such as the degrees of freedom to subtract.
uint vka_argument() { return vka_param(VKA_ARGUMENT); }

layout(constant_id = 116) const uint VKA_ARGUMENTS = 0;

// One of the words given to `Accumulator::arguments`, or 0 past the last. The index must be the same
// in all invocations.
uint vka_argument_at(const uint index) {
    return index < VKA_ARGUMENTS ? vka_param(VKA_ARGUMENT + 1u + index) : 0u;
}

// A placeholder, for the inputs after the first.
Bits vka_later_element(const uint which, const uint lane) { return Bits(0); }

// The lane's element of an input, or 0 if there is no such input. The first is number 0.
Bits vka_element_of(const uint which, const uint lane) {
    return which == 0u ? vka_element(lane) : vka_later_element(which, lane);
}

bool vka_is_selected(const uint lane) { return !VKA_MASKED || vka_later_element(VKA_MASK_INPUT, lane).x != 0u; }

// In the simple `add`: the lane that `x` is from, and the element of another input that goes with it.
uint vka_lane;
Bits vka_input(const uint which) { return vka_element_of(which, vka_lane); }

// A placeholder: the row-major index of the lane's element among those reduced with it.
uvec2 vka_position(const uint lane) { return uvec2(0); }
