#version 450
// The density at one point. The three cells of a row follow each other, so their points are one run.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Points { float points[]; };
layout(binding = 1) readonly buffer Starts { int starts[]; };
layout(binding = 2) writeonly buffer Densities { float densities[]; };

const int SIDE = 14;

vec3 point(const int at) { return vec3(points[3 * at], points[3 * at + 1], points[3 * at + 2]); }

void main() {
    vec3 own = point(int(gl_GlobalInvocationID.x));
    ivec3 cell = ivec3(own);
    float density = 0.0;
    for (int row = 0; row < 9; row++) {
        int middle = ((cell.x + row / 3 - 1) * SIDE + cell.y + row % 3 - 1) * SIDE + cell.z;
        for (int other = starts[middle - 1], end = starts[middle + 2]; other < end; other++) {
            vec3 apart = point(other) - own;
            float closeness = max(1.0 - dot(apart, apart), 0.0);
            density += closeness * closeness * closeness;
        }
    }
    densities[gl_GlobalInvocationID.x] = density;
}
