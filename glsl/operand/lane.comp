#version 450
// An operand that is one column of another, whose quad holds its whole row. It loads nothing.
#include <vkarray/bits.glsl>

layout(constant_id = 0) const uint LANE = 0;

// A placeholder, for the other operand's value.
Bits vka_whole_row(const uint lane) { return Bits(0); }

vka_export Bits value(const uint lane) { return vka_whole_row(LANE); }
