#version 450
// An invocation takes one tiny matrix of each operand through a chain of the steps in registers.glsl.
#include <vkarray/lines.glsl>

layout(local_size_x_id = 0) in;

// A placeholder, which the linker defines as the calls of the steps.
void vka_steps(const uint line) {}

void main() {
    uint line = gl_GlobalInvocationID.x;
    if (line < vka_line_count()) vka_steps(line);
}
