// The barest kernels: READ adds up an invocation's quads, and otherwise they are doubled and stored.
// `lanes` neighbouring invocations take turns through a stretch of `lanes * run` quads.

layout(local_size_x = GROUP) in;

layout(push_constant) uniform Shape {
    uint run;
    uint lanes;
};

layout(binding = 0, std430) readonly buffer Input { vec4 quads[]; };
#ifdef READ
layout(binding = 1, std430) writeonly buffer Output { float sums[]; };
#else
layout(binding = 1, std430) writeonly buffer Output { vec4 doubled[]; };
#endif

void main() {
    uint id = gl_GlobalInvocationID.x, step = lanes;
    uint at = id / step * step * run + id % step, end = at + run * step;
#ifdef READ
    vec4 sum = vec4(0);
    for (; at < end; at += 4u * step) {
        sum += (quads[at] + quads[at + step]) + (quads[at + 2u * step] + quads[at + 3u * step]);
    }
    sums[id] = (sum.x + sum.y) + (sum.z + sum.w);
#else
    for (; at < end; at += step) doubled[at] = 2.0 * quads[at];
#endif
}
