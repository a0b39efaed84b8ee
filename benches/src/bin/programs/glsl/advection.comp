#version 450
// The dye that one cell of 1024 by 1024 gets.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Dye { float dye[]; };
layout(binding = 1) readonly buffer Velocities { vec2 velocities[]; };
layout(binding = 2) writeonly buffer Next { float next[]; };

void main() {
    uint cell = gl_GlobalInvocationID.x;
    vec2 from = clamp(vec2(cell % 1024u, cell / 1024u) - velocities[cell], 0.0, 1023.0), corner = min(floor(from), 1022.0);
    vec2 share = from - corner;
    int at = int(corner.y) * 1024 + int(corner.x);
    next[cell] = mix(mix(dye[at], dye[at + 1], share.x), mix(dye[at + 1024], dye[at + 1025], share.x), share.y);
}
