// The barest kernels: READ adds up an invocation's quads, and otherwise they are doubled and stored.
// `lanes` neighbouring invocations take turns through a stretch of `lanes * run` quads.

layout(local_size_x = GROUP) in;

layout(push_constant) uniform Shape {
    uint run;
    uint lanes;
};

#ifdef AS_DOUBLES
// lavapipe moves a double as fast as a float.
#define Quad dvec2
#define LOAD(at) floats(quads[at])
#define STORED(x) dvec2(packDouble2x32(floatBitsToUint(x.xy)), packDouble2x32(floatBitsToUint(x.zw)))
vec4 floats(const dvec2 x) { return uintBitsToFloat(uvec4(unpackDouble2x32(x.x), unpackDouble2x32(x.y))); }
#else
#define Quad vec4
#define LOAD(at) quads[at]
#define STORED(x) x
#endif

layout(binding = 0, std430) readonly buffer Input { Quad quads[]; };
#ifdef READ
layout(binding = 1, std430) writeonly buffer Output { float sums[]; };
#else
layout(binding = 1, std430) writeonly buffer Output { Quad doubled[]; };
#endif
// A quad may be doubles that only carry the bits of floats. A view as words says that any dtype will do.
layout(binding = 0, std430) readonly buffer InputWords { uint input_words[]; };
layout(binding = 1, std430) writeonly buffer OutputWords { uint output_words[]; };

void main() {
    uint id = gl_GlobalInvocationID.x, step = lanes;
    uint at = id / step * step * run + id % step, end = at + run * step;
#ifdef READ
    vec4 sum = vec4(0);
    for (; at < end; at += 4u * step) {
        sum += (LOAD(at) + LOAD(at + step)) + (LOAD(at + 2u * step) + LOAD(at + 3u * step));
    }
    sums[id] = (sum.x + sum.y) + (sum.z + sum.w);
#else
    for (; at < end; at += step) {
        vec4 twice = 2.0 * LOAD(at);
        doubled[at] = STORED(twice);
    }
#endif
}
