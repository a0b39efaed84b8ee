#version 450
// The steps that find and report indices out of range, which src/launch/checks.rs chains. A fault is the code of an
// error, or 0 for none.
#include <vkarray/bits.glsl>

// A placeholder, which becomes `note` of faults.comp.
void vka_note_fault(const uint fault) {}

vka_export uint fault_if(const bool condition, const uint fault) { return mix(0u, fault, condition); }

vka_export uint fault_unless(const bool condition, const uint fault) { return mix(fault, 0u, condition); }

vka_export Bits checked_position(const Bits position) { return position; }

vka_export uint fault_of_position(const Bits position, const uint code) { return code & uint(int(position.y) >> 31); }

vka_export uint fault_of_unsigned(const Bits index, const Bits extent, const uint code) {
    return fault_unless(vka_less64(index, extent), code);
}

vka_export uint fault_of_signed_index(const Bits index, const Bits extent, const uint code) {
    // The complement takes -1 to 0, and -extent to extent - 1.
    return fault_of_unsigned(index ^ uint(int(index.y) >> 31), extent, code);
}

vka_export uint fault_of_signed_key(const Bits key, const Bits groups, const uint code) {
    return fault_of_unsigned(key, groups, code) & ~uint(int(key.y) >> 31);
}

vka_export bool is_in_group(const Bits key, const Bits groups) { return vka_less64(key, groups); }

vka_export uint earlier_fault(const uint earlier, const uint later) { return mix(earlier, later, earlier == 0u); }

vka_export Bits report(const Bits x, const uint fault, const bool is_element) {
    vka_note_fault(fault_if(is_element, fault));
    return x;
}
