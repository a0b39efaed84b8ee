#version 450
// An output of a map after its first. Its values are computed together with the first's, a lane at a time, and wait
// here until the quad is whole.
#include <vkarray/internal/place.glsl>

// A placeholder, for the output's own store.
void vka_store_kept(const VkaPlace place, const uint plane, const uint column, const uint lanes, const uvec4 low, const uvec4 high) {}

uvec4 low, high;

vka_export void keep(const uint lane, const Bits value) {
    low[lane] = value.x;
    high[lane] = value.y;
}

vka_export void store(const VkaPlace line, const uint column, const uint lanes) { vka_store_kept(line, 0u, column, lanes, low, high); }
