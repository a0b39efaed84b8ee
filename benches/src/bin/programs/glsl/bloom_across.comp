#version 450
// Blurs one pixel of the halved image along its row, and adds that to the four pixels that it came from.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Blurred { vec4 blurred[]; };
layout(binding = 1) readonly buffer Taps { float taps[]; };
layout(binding = 2) readonly buffer Image { vec4 image[]; };
layout(binding = 3) writeonly buffer Result { vec4 result[]; };

void main() {
    int own = int(gl_GlobalInvocationID.x), row = own / 384, column = own % 384;
    vec4 glow = vec4(0);
    for (int tap = 0; tap < 9; tap++) glow += taps[tap] * blurred[row * 384 + clamp(column + tap - 4, 0, 383)];
    for (int corner = 0; corner < 4; corner++) {
        int at = (2 * row + corner / 2) * 768 + 2 * column + corner % 2;
        result[at] = image[at] + glow;
    }
}
