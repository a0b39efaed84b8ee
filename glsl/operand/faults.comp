#version 450
// The operand through which an expression reports an index that is out of range. Its value says whether a lane holds
// an element: the lanes past the last column hold whatever lies there in memory, which must raise no alarm.
#include <vkarray/internal/place.glsl>

// Whether the last quad of a line has fewer than four columns.
layout(constant_id = 0) const bool RAGGED = true;

// The code of the first fault since the host last looked, or 0.
layout(binding = 0, std430) buffer Faults { uint first_fault; };

// An invocation gathers its faults in a register, so that an element costs no branch and no access to memory.
uint found;
uint last_lane;

vka_export void before_kernel() { found = 0u; }

// The word is in the host's memory, where atomics are slow. Of the invocations that race here, any may win.
vka_export void after_kernel() {
    if (found != 0u) {
        if (first_fault == 0u) first_fault = found;
    }
}

vka_export void note(const uint fault) { found = max(found, fault); }

vka_export void load(const VkaPlace line, const uint column, const uint last) { last_lane = last - column; }

vka_export Bits value(const uint lane) { return Bits(uint(!RAGGED || lane <= last_lane), 0); }
