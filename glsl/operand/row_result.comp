#version 450
// An operand that stands for one of the results of reducing its row.
#include <vkarray/bits.glsl>

// The index of the result among the accumulator's.
layout(constant_id = 0) const uint RECORD = 0;

Bits kept;

vka_export void share(const uint result, const Bits value) { kept = result == RECORD ? value : kept; }
vka_export Bits value(const uint lane) { return kept; }
