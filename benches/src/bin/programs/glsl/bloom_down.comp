#version 450
// Blurs one pixel of the halved image down its column.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Halved { vec4 halved[]; };
layout(binding = 1) readonly buffer Taps { float taps[]; };
layout(binding = 2) writeonly buffer Blurred { vec4 blurred[]; };

void main() {
    int own = int(gl_GlobalInvocationID.x);
    vec4 total = vec4(0);
    for (int tap = 0; tap < 9; tap++) total += taps[tap] * halved[clamp(own / 384 + tap - 4, 0, 383) * 384 + own % 384];
    blurred[own] = total;
}
