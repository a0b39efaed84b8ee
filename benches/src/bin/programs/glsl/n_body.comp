#version 450
// The acceleration of one of 2048 bodies.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Positions { float positions[]; };
layout(binding = 1) readonly buffer Masses { float masses[]; };
layout(binding = 2) writeonly buffer Accelerations { float accelerations[]; };

vec3 position(const uint body) { return vec3(positions[3u * body], positions[3u * body + 1u], positions[3u * body + 2u]); }

vec3 pull(const vec3 own, const uint other) {
    vec3 apart = position(other) - own;
    float nearness = inversesqrt(dot(apart, apart) + 0.01);
    return apart * (nearness * nearness * nearness * masses[other]);
}

void main() {
    uint body = gl_GlobalInvocationID.x;
    vec3 own = position(body), total = vec3(0);
    for (uint other = 0u; other < 2048u; other += 4u) {
        total += pull(own, other) + pull(own, other + 1u) + pull(own, other + 2u) + pull(own, other + 3u);
    }
    for (uint axis = 0u; axis < 3u; axis++) accelerations[3u * body + axis] = total[axis];
}
