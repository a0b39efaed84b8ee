// For an element function that looks values up in an array.
#ifndef VKA_TABLE_GLSL
#define VKA_TABLE_GLSL

#include <vkarray/bits.glsl>

// A placeholder: the table's element at `index`, or its last if the index is past its end.
Bits vka_table(const uint index) { return Bits(0); }

#endif
