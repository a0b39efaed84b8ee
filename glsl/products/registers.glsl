// An invocation keeps a tile of the result in registers, and reads both factors for itself.

#include "factors.glsl"

layout(local_size_x = GROUP) in;

// Whether a workgroup's invocations have the same rows, and neighbouring columns. A CPU driver then loads each
// element of the left factor once for all of them.
layout(constant_id = 5) const bool SAME_ROWS = false;
// The number of neighbouring invocations that share a tile, and take its steps in turn.
uint shares() { return SAME_ROWS ? 1u : vka_parameter(5u); }

// The steps of one pass of the loop, if there is only one share. A CPU driver loads and stores every sum in each pass.
layout(constant_id = 6) const uint STEPS = 1;
// The rows that one pass of `store_totals` stores: 1, or a multiple of 4 that divides the tile's.
layout(constant_id = 7) const uint STORED_ROWS = 1;
const uint PASSED_ROWS = STORED_ROWS > 4u ? STORED_ROWS : 4u;

const uint MAX_ROWS = 32, MAX_COLUMN_QUADS = 4, MAX_STEPS = 2;
Value sums[MAX_ROWS][4u * MAX_COLUMN_QUADS], totals[MAX_ROWS][4u * MAX_COLUMN_QUADS];

#define EACH_OF_TILE EACH(row, 4u * ROW_QUADS) EACH(column, 4u * COLUMN_QUADS)

Rows left_rows[ROW_QUADS], right_rows[COLUMN_QUADS];

void add_steps(const uint slot, const uint line, const uint first) {
    Block right[MAX_STEPS][MAX_COLUMN_QUADS], left[MAX_STEPS];
    EACH(step, STEPS) EACH(quad, COLUMN_QUADS) right[step][quad] = load(slot, line, right_rows[quad], first + step);
    EACH(quad, ROW_QUADS) {
        EACH(step, STEPS) left[step] = load(LEFT, line, left_rows[quad], first + step);
        EACH(row, 4u) EACH(column, 4u * COLUMN_QUADS) {
            Value sum = sums[4u * quad + row][column];
            EACH(place, 4u * STEPS) {
                Value factor = right[place / 4u][column / 4u].at[place % 4u][column % 4u];
                sum = multiply_add(left[place / 4u].at[place % 4u][row], factor, sum);
            }
            sums[4u * quad + row][column] = sum;
        }
    }
}

// A CPU driver is slow to compile a store, so the code may have stores for only the first rows. The others then move up to take
// their place, since indexing them by a variable would put them in memory. The rows of a later quad move only once for each quad.
#define MOVE_UP(by, among) EACH(row, among - by) EACH(column, 4u * COLUMN_QUADS) totals[row][column] = totals[row + by][column];

void store_totals(const uint slot, const uint line, const uint share, const uvec2 first_quad) {
    [[dont_unroll]] for (uint passed = 0u; passed < 4u * ROW_QUADS; passed += PASSED_ROWS) {
        [[dont_unroll]] for (uint stored = 0u; stored < PASSED_ROWS; stored += STORED_ROWS) {
            EACH(row, STORED_ROWS) EACH(quad, COLUMN_QUADS) {
                store(slot, line, share, 4u * first_quad.x + passed + stored + row, first_quad.y + quad,
                      totals[row][4u * quad], totals[row][4u * quad + 1u], totals[row][4u * quad + 2u], totals[row][4u * quad + 3u]);
            }
            MOVE_UP(STORED_ROWS, PASSED_ROWS)
            if (STORED_ROWS == PASSED_ROWS) break;
        }
        MOVE_UP(PASSED_ROWS, 4u * ROW_QUADS)
    }
}

// `own` numbers this invocation, or with SAME_ROWS its workgroup, among those of the product.
void multiply(const uint slot, const uint line, const uint own) {
    uint members = SAME_ROWS ? GROUP : 1u, share = own % shares(), tile = own / shares();
    uvec2 first_quad = uvec2(tile / column_tiles() * ROW_QUADS, tile % column_tiles() * members * COLUMN_QUADS);
    uint steps = is_needed(4u * first_quad.x, 4u * (first_quad.y + members * COLUMN_QUADS)) ? (inner() + 3u) / 4u : 0u;
    if (SAME_ROWS) first_quad.y += gl_LocalInvocationIndex * COLUMN_QUADS;
    EACH(quad, ROW_QUADS) left_rows[quad] = rows_at(LEFT, line, first_quad.x + quad);
    EACH(quad, COLUMN_QUADS) right_rows[quad] = rows_at(slot, line, first_quad.y + quad);

#ifndef VKA_REAL
    // Integers do not round, so one sum is enough, and takes half the registers.
    EACH_OF_TILE sums[row][column] = Value(0);
    for (uint step = share; step < steps; step += STEPS * shares()) add_steps(slot, line, step);
    EACH_OF_TILE totals[row][column] = sums[row][column];
#else
    EACH_OF_TILE totals[row][column] = Value(0);
    for (uint step = share; step < steps;) {
        EACH_OF_TILE sums[row][column] = Value(0);
        uint end = min(step + steps_per_sum() * shares(), steps);
        for (; step < end; step += STEPS * shares()) add_steps(slot, line, step);
        EACH_OF_TILE totals[row][column] += sums[row][column];
    }
#endif
    store_totals(slot, line, share, first_quad);
}

void main() {
    uint crew = vka_crew_size() / (SAME_ROWS ? GROUP : 1u) / PRODUCTS, own = SAME_ROWS ? gl_WorkGroupID.x : gl_GlobalInvocationID.x;
    uint product = own / crew % PRODUCTS;
    MULTIPLY(product, own / crew / PRODUCTS, own % crew)
}
