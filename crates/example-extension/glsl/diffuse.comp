#version 450
#include <vkarray/grid_2d.glsl>

layout(local_size_x = 32, local_size_y = 4, local_size_x_id = 0, local_size_y_id = 1) in;
VKA_INPUT(float, heat);
VKA_OUTPUT(float, next);
VKA_PARAMETER(float, rate);

void main() {
    ivec2 at = vka_invocation(), right = ivec2(1, 0), down = ivec2(0, 1);
    float here = vka_at(heat, at);
    float beside = vka_at(heat, at - right) + vka_at(heat, at + right);
    float over_and_under = vka_at(heat, at - down) + vka_at(heat, at + down);
    vka_set(next, at, here + rate * (beside + over_and_under - 4.0 * here));
}
