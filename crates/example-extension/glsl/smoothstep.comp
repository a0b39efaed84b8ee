#version 450
#include <vkarray/real.glsl>

vka_export float smoothstep_f32(const float x) {
    float t = clamp(x, 0.0, 1.0);
    return vka_is_nan(x) ? x : t * t * (3.0 - 2.0 * t);
}
