// What the kernels of products share. A line is one product. Each factor is seen as a matrix whose rows belong to the
// result's rows or columns, and is read in blocks of four of those by one step: four places of the inner axis.

#extension GL_EXT_control_flow_attributes : require
#include <vkarray/lines.glsl>
#include "value.glsl"

// The slots: the left factor, and then each product's right factor and its result.
const uint LEFT = 0, RIGHT = 1;
// The products that share the left factor: up to three. Each takes an equal share of a line's crew.
layout(constant_id = 8) const uint PRODUCTS = 1;

// The slot of the factor that is the patches of a convolution, or else this number. The slot's first element is then where a line starts
// among all patches, and the source has a slot after the result's.
const uint NO_PATCHES = 2;
layout(constant_id = 9) const uint PATCHES = NO_PATCHES;
const uint SOURCE = 3, FIRST_OF_PATCHES = 6;
#include "patches.glsl"

// Each call has a constant for its slot, so that no load has to choose among them.
#define MULTIPLY(product, line, member)                                                \
    if (PRODUCTS > 2u && product == 2u) multiply(RIGHT + 4u, line, member);            \
    else if (PRODUCTS > 1u && product == 1u) multiply(RIGHT + 2u, line, member);       \
    else multiply(RIGHT, line, member);

// The quads of rows and of columns that an invocation has.
layout(constant_id = 0) const uint ROW_QUADS = 1;
layout(constant_id = 1) const uint COLUMN_QUADS = 1;
// Whether each factor's quads lie along the inner axis. If not, its slot has it transposed.
layout(constant_id = 2) const bool LEFT_ALONG = false;
layout(constant_id = 3) const bool RIGHT_ALONG = false;
// Whether the inner axis may end within a step that is read.
layout(constant_id = 4) const bool RAGGED = true;

uint rows() { return vka_parameter(0u); }
uint inner() { return vka_parameter(1u); }
uint column_tiles() { return vka_parameter(2u); }
// Sums start afresh after this many steps, and are added to totals. That keeps the error near the root of the length.
uint steps_per_sum() { return vka_parameter(3u); }

// Of a symmetric result, only what lies on or above the diagonal is needed. Its other tiles are zeros.
bool is_needed(const uint first_row, const uint column_end) { return first_row < column_end + vka_parameter(4u); }

bool lies_along(const uint slot) { return slot == LEFT ? LEFT_ALONG : RIGHT_ALONG; }

// Sixteen elements of a factor, indexed by the place on the inner axis, and then by the row or column of the result.
struct Block {
    Value at[4][4];
};

// Four neighbouring rows of a factor, with what is worth working out only once for them.
struct Rows {
    uint quad, first_tap;
    Offset pixels[4];
};

Rows rows_at(const uint slot, const uint line, const uint quad) {
    Rows rows = Rows(quad, 0u, Offset[](NO_OFFSET, NO_OFFSET, NO_OFFSET, NO_OFFSET));
    if (PATCHES != NO_PATCHES) {
        if (slot == PATCHES) {
            begin_patches();
            Bits origin = vka_read(slot, line, 0u);
            rows.first_tap = origin.x;
            EACH(row, 4u) rows.pixels[row] = offset_of_pixel(origin.y + 4u * quad + row);
        }
    }
    return rows;
}

// Loads a block of a factor, with zeros past the end of the inner axis.
Block load(const uint slot, const uint line, const Rows rows, const uint step) {
    bool along = lies_along(slot) && slot != PATCHES;
    Block stored, block;
    if (PATCHES != NO_PATCHES) {
        if (slot == PATCHES) EACH(place, 4u) {
            Offset tap = offset_of_tap(rows.first_tap + 4u * step + place);
            EACH(row, 4u) stored.at[place][row] = patch_element(rows.pixels[row], tap);
        }
    }
    if (slot != PATCHES) EACH(row, 4u) {
        vka_fetch_row(slot, line, 4u * (along ? rows.quad : step) + row, along ? step : rows.quad);
        EACH(lane, 4u) stored.at[row][lane] = value_of(vka_fetched(slot, lane));
    }
    EACH(at, 16u) {
        Value value = along ? stored.at[at % 4u][at / 4u] : stored.at[at / 4u][at % 4u];
        block.at[at / 4u][at % 4u] = RAGGED && 4u * step + at / 4u >= inner() ? Value(0) : value;
    }
    return block;
}

// Stores a quad of the product whose right factor has this slot. A line of the result has a matrix for each share.
void store(const uint factor, const uint line, const uint share, const uint row, const uint quad,
           const Value a, const Value b, const Value c, const Value d) {
    write_values(factor + 1u, line, row < rows() ? share * rows() + row : ~0u, quad, a, b, c, d);
}
