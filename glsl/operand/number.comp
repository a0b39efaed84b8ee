#version 450
// A number from the caller, which is one or two parameters.

#include <vkarray/internal/place.glsl>

layout(constant_id = 0) const uint RECORD = 0;

Bits number;

vka_export void begin_32() { number = Bits(vka_param(RECORD), 0); }
vka_export void begin_64() { number = Bits(vka_param(RECORD), vka_param(RECORD + 1u)); }
vka_export Bits value(const uint lane) { return number; }
