#version 450
// Products of f16 or of bytes in cooperative matrices. A workgroup is 2 x 2 subgroups, each of which has 2 x 2 matrices of the result. The
// factors are read as their bits, and a slab of each is packed into shared memory. The results leave by way of the same memory.

#extension GL_KHR_shader_subgroup_basic : require
#define WORDS
#include "factors.glsl"

layout(constant_id = 10) const uint GROUP = 128;
layout(local_size_x_id = 10) in;

// 0 for f16, 1 for i8 and 2 for u8.
layout(constant_id = 11) const uint ELEMENTS = 0;
// A matrix of the left factor is SIDE x DEPTH.
layout(constant_id = 12) const uint SIDE = 16;
layout(constant_id = 13) const uint DEPTH = 16;

const uint TILE = 4u * SIDE, SLAB = 32, STEPS = SLAB / 4u, PER_WORD = ELEMENTS == 0u ? 2u : 4u;
// The words from one row of a slab to the next. The spare ones spread the rows over the banks.
const uint STRIDE = SLAB / PER_WORD + 4u, FIRST_RIGHT = TILE * STRIDE;

shared uint words[TILE * (TILE > 2u * STRIDE ? TILE : 2u * STRIDE)];

// These are placeholders, which the linker defines. Their bodies only name the array that they use.

// Adds to each of the four sums the product of one of two matrices on the left and one of two on the right. Each is given by its
// first word, and has a row for each row or column of the result.
void vka_matrices_multiply(const uint upper, const uint lower, const uint first, const uint second, const uint stride) { words[upper] = 0u; }
// Adds the sums to the totals, and starts them afresh.
void vka_matrices_close() {}
// Stores the four totals, in row-major order, from these words on.
void vka_matrices_store(const uint a, const uint b, const uint c, const uint d, const uint stride) { words[a] = 0u; }

void bring(const uint slot, const uint line, const uint first_quad, const uint slab, const uint first_word) {
    for (uint number = gl_LocalInvocationIndex; number < SIDE * STEPS; number += GROUP) {
        // Neighbours read neighbours.
        uvec2 at = lies_along(slot) ? uvec2(number / STEPS, number % STEPS) : uvec2(number % SIDE, number / SIDE);
        Block block = load(slot, line, rows_at(slot, line, first_quad + at.x), STEPS * slab + at.y);
        EACH(row, 4u) {
            uvec4 bits = uvec4(block.at[0][row], block.at[1][row], block.at[2][row], block.at[3][row]);
            uint word = first_word + (4u * at.x + row) * STRIDE + 4u / PER_WORD * at.y;
            if (PER_WORD == 2u) {
                words[word] = bits.x | bits.y << 16;
                words[word + 1u] = bits.z | bits.w << 16;
            }
            if (PER_WORD == 4u) words[word] = bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24;
        }
    }
}

void main() {
    uint crew = vka_crew_size() / GROUP, line = gl_WorkGroupID.x / crew, tile = gl_WorkGroupID.x % crew;
    uvec2 first_quad = SIDE * uvec2(tile / column_tiles(), tile % column_tiles());
    uvec2 own = 2u * SIDE * uvec2(gl_SubgroupID / 2u, gl_SubgroupID % 2u);
    uint slabs = (inner() + SLAB - 1u) / SLAB, slabs_per_sum = steps_per_sum() / STEPS;

    for (uint slab = 0u; slab < slabs;) {
        for (uint end = min(slab + slabs_per_sum, slabs); slab < end; slab++) {
            bring(LEFT, line, first_quad.x, slab, 0u);
            bring(RIGHT, line, first_quad.y, slab, FIRST_RIGHT);
            barrier();
            EACH(part, SLAB / DEPTH) {
                uvec2 first = uvec2(0, FIRST_RIGHT) + own * STRIDE + part * DEPTH / PER_WORD;
                vka_matrices_multiply(first.x, first.x + SIDE * STRIDE, first.y, first.y + SIDE * STRIDE, STRIDE);
            }
            barrier();
        }
        vka_matrices_close();
    }

    uint corner = own.x * TILE + own.y;
    vka_matrices_store(corner, corner + SIDE, corner + SIDE * TILE, corner + SIDE * TILE + SIDE, TILE);
    barrier();
    for (uint quad = gl_LocalInvocationIndex; quad < TILE * SIDE; quad += GROUP) {
        store(RIGHT, line, 0u, 4u * first_quad.x + quad / SIDE, first_quad.y + quad % SIDE,
              words[4u * quad], words[4u * quad + 1u], words[4u * quad + 2u], words[4u * quad + 3u]);
    }
}
