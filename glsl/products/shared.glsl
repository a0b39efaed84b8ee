// For GPUs. A workgroup brings a slab of each factor into shared memory, from where each invocation adds to a tile in
// registers. Meanwhile the next slabs are on their way.

#include "factors.glsl"

// The invocations of a workgroup, down and across its tile; and the steps of a slab.
const uint DOWN = 8, ACROSS = 16, STEPS = 4;
layout(local_size_x = DOWN * ACROSS) in;

#if VKA_REAL == 64
#define Quad dvec4
const uint MAX_QUADS = 1;
#else
#define Quad vec4
const uint MAX_QUADS = 2;
#endif

shared Quad lefts[4u * STEPS][DOWN * MAX_QUADS], rights[4u * STEPS][ACROSS * MAX_QUADS];
Quad sums[4u * MAX_QUADS][MAX_QUADS], totals[4u * MAX_QUADS][MAX_QUADS];

#define EACH_OF_TILE EACH(row, 4u * ROW_QUADS) EACH(quad, COLUMN_QUADS)

// If a slab of both factors has no more blocks than the workgroup has invocations, none brings in two, and one set of registers
// holds either. The right factor's then go to the last invocations.
const bool ONE_BLOCK = STEPS * (DOWN * ROW_QUADS + ACROSS * COLUMN_QUADS) <= DOWN * ACROSS;
const uint RIGHT_BLOCK = ONE_BLOCK ? 0u : 1u, FIRST_RIGHT = ONE_BLOCK ? DOWN * ACROSS - STEPS * ACROSS * COLUMN_QUADS : 0u;

// The quad and the step of the block that has this number in its slab. Neighbours read neighbours.
uvec2 own_block(const uint slot, const uint quads, const uint own) {
    return lies_along(slot) ? uvec2(own / STEPS, own % STEPS) : uvec2(own % quads, own / quads);
}

Quad quad_of(const Block block, const uint place) {
    return Quad(block.at[place][0], block.at[place][1], block.at[place][2], block.at[place][3]);
}

// An invocation's quads lie as far apart as the workgroup is wide, so that neighbours use different banks.
void add_slab(const uvec2 own) {
    for (uint place = 0u; place < 4u * STEPS; place++) {
        Quad left[MAX_QUADS], right[MAX_QUADS];
        EACH(quad, ROW_QUADS) left[quad] = lefts[place][own.x + quad * DOWN];
        EACH(quad, COLUMN_QUADS) right[quad] = rights[place][own.y + quad * ACROSS];
        EACH_OF_TILE sums[row][quad] = fma(Quad(left[row / 4u][row % 4u]), right[quad], sums[row][quad]);
    }
}

void multiply(const uint slot, const uint line, const uint tile) {
    uvec2 quads = uvec2(DOWN * ROW_QUADS, ACROSS * COLUMN_QUADS);
    uvec2 first_quad = uvec2(tile / column_tiles(), tile % column_tiles()) * quads;
    uvec2 own = uvec2(gl_LocalInvocationIndex / ACROSS, gl_LocalInvocationIndex % ACROSS);
    uint left_number = gl_LocalInvocationIndex, right_number = left_number - FIRST_RIGHT;
    uvec2 left_at = own_block(LEFT, quads.x, left_number), right_at = own_block(RIGHT, quads.y, right_number);
    bool brings_left = left_number < STEPS * quads.x, brings_right = right_number < STEPS * quads.y;
    uint slabs = is_needed(4u * first_quad.x, 4u * (first_quad.y + quads.y)) ? (inner() + 4u * STEPS - 1u) / (4u * STEPS) : 0u;

    Rows left_rows = rows_at(LEFT, line, first_quad.x + left_at.x), right_rows = rows_at(slot, line, first_quad.y + right_at.x);
    EACH_OF_TILE totals[row][quad] = sums[row][quad] = Quad(0);
    for (uint slab = 0u; slab <= slabs; slab++) {
        Block blocks[2];
        if (brings_left) blocks[0] = load(LEFT, line, left_rows, STEPS * slab + left_at.y);
        if (brings_right) blocks[RIGHT_BLOCK] = load(slot, line, right_rows, STEPS * slab + right_at.y);
        if (slab > 0u) add_slab(own);
        if (slab % (steps_per_sum() / STEPS) == 0u || slab == slabs) {
            EACH_OF_TILE {
                totals[row][quad] += sums[row][quad];
                sums[row][quad] = Quad(0);
            }
        }
        barrier();
        if (brings_left) EACH(place, 4u) lefts[4u * left_at.y + place][left_at.x] = quad_of(blocks[0], place);
        if (brings_right) EACH(place, 4u) rights[4u * right_at.y + place][right_at.x] = quad_of(blocks[RIGHT_BLOCK], place);
        barrier();
    }
    EACH_OF_TILE {
        uvec2 at = first_quad + own + uvec2(row / 4u * DOWN, quad * ACROSS);
        Quad total = totals[row][quad];
        store(slot, line, 0u, 4u * at.x + row % 4u, at.y, total.x, total.y, total.z, total.w);
    }
}

void main() {
    uint crew = vka_crew_size() / (DOWN * ACROSS) / PRODUCTS, product = gl_WorkGroupID.x / crew % PRODUCTS;
    MULTIPLY(product, gl_WorkGroupID.x / crew / PRODUCTS, gl_WorkGroupID.x % crew)
}
