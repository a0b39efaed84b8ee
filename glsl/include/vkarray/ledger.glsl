// Include this first in an accumulator that keeps its totals on a ledger, and
// <vkarray/ledger_skeletons.glsl> last. It gives all of <vkarray/accumulator.glsl>. In between, define:
//
//   void add(const uint ledger, const Bits x, const uint doublings);
//
// It counts x 2^doublings times, with integer atomics on the VKA_LEDGER_WORDS words from
// vka_ledgers[ledger] on. `doublings` is 0 unless the input is virtual, and always below 64. A shader
// that includes <vkarray/settle.glsl> then turns the words into results.
//
// To gather elements in registers first, define VKA_BLOCKS, the block functions of
// <vkarray/accumulator.glsl> and, in place of `add`:
//
//   struct State { ... };
//   State start(const uint ledger);  // with VKA_NO_LEDGER, the state must write nothing
//   void merge(inout State state, const State other);
//   void hand_in(const State state, const uint doublings);  // adds it 2^doublings times
//
// A state may go to its ledger early, but not while it holds only its first element.
#ifndef VKA_LEDGER_GLSL
#define VKA_LEDGER_GLSL

#include <vkarray/accumulator.glsl>

layout(constant_id = 117) const uint VKA_LEDGER_WORDS = 1;

layout(binding = 0, std430) buffer VkaLedgers { uint vka_ledgers[]; };

const uint VKA_NO_LEDGER = ~0u;

// Each output has this many ledgers, one after another, so that workgroups do not all queue for the
// same words.
uint vka_ledger_copies() { return vka_param(VKA_FIRST_STATE); }

#endif
