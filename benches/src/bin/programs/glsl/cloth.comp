#version 450
// A step of one point of a sheet of 512 by 512.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Positions { float positions[]; };
layout(binding = 1) readonly buffer Velocities { float velocities[]; };
layout(binding = 2) writeonly buffer NextPositions { float next_positions[]; };
layout(binding = 3) writeonly buffer NextVelocities { float next_velocities[]; };

vec3 position(const ivec2 place) {
    ivec2 inside = clamp(place, 0, 511);
    int at = 3 * (inside.y * 512 + inside.x);
    return vec3(positions[at], positions[at + 1], positions[at + 2]);
}

void main() {
    int point = int(gl_GlobalInvocationID.x);
    ivec2 place = ivec2(point % 512, point / 512);
    vec3 own = position(place), force = vec3(0);
    for (int at = 0; at < 9; at++) {
        if (at == 4) continue;
        vec3 spring = position(place + ivec2(at % 3, at / 3) - 1) - own;
        force += spring * (1.0 - (at % 2 == 1 ? 1.0 : sqrt(2.0)) * inversesqrt(dot(spring, spring) + 1e-6));
    }
    for (int axis = 0; axis < 3; axis++) {
        float faster = velocities[3 * point + axis] + 0.5 * force[axis];
        next_positions[3 * point + axis] = own[axis] + 0.01 * faster;
        next_velocities[3 * point + axis] = faster;
    }
}
