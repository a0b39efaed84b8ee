#version 450
// An invocation turns the products of one tile of one channel into its results.
#include "winograd.glsl"

const uint PRODUCTS = 1, WEIGHTS = 2, RESULT = 3;

bool is_finite(const float x) { return (floatBitsToUint(x) & 0x7f800000u) != 0x7f800000u; }

float by_definition(const uvec3 pixel, const uint own) {
    float total = 0.0;
    for (uint channel = 0u; channel < channels.value; channel++) {
        Offset corner = offset_of_corner(pixel, channel);
        float sum = 0.0;
        EACH(tap, 9u) {
            float weight = value_of(vka_read(WEIGHTS, 0u, 9u * (own * channels.value + channel) + tap));
            sum = fma(weight, source_at(corner, tap / 3u, tap % 3u), sum);
        }
        total += sum;
    }
    return total;
}

// The transforms spread NaN and infinity over a whole tile, and may overflow. So a result that is not finite is computed again.
void mend(const uvec3 corner, const uint own, const bool is_wanted) {
    uint spoilt = 0u;
    EACH(row, TILE) EACH(column, TILE) spoilt |= is_finite(tile[row][column]) ? 0u : 1u << (4u * row + column);
    for (spoilt = is_wanted ? spoilt : 0u; spoilt != 0u; spoilt &= spoilt - 1u) {
        uint at = uint(findLSB(spoilt));
        float mended = by_definition(corner + uvec3(at % 4u, at / 4u, 0), own);
        EACH(row, TILE) EACH(column, TILE) tile[row][column] = at == 4u * row + column ? mended : tile[row][column];
    }
}

void main() {
    begin_patches();
    uint index = gl_GlobalInvocationID.x, own_row = index / matrix_columns();
    uvec2 at = uvec2(own_row, index - own_row * matrix_columns());
    uvec3 corner = corner_of(ROWS_ARE_TILES ? at.x : at.y);
    uint own = ROWS_ARE_TILES ? at.y : at.x, width = spatial[0].results.value, height = spatial[1].results.value;
    // The numbers of the result's images and channels come after the parameters of the patches.
    uvec2 counts = uvec2(vka_parameter(FIRST_OF_PATCHES + 22u), vka_parameter(FIRST_OF_PATCHES + 23u));
    bool is_wanted = all(lessThan(uvec3(corner.z, own, own_row), uvec3(counts, matrix_rows())));

    clear_tile();
    EACH(row, POINTS) EACH(column, POINTS) {
        tile[row][column] = value_of(vka_read(PRODUCTS, 0u, (row * POINTS + column) * matrix_rows() * matrix_columns() + index));
    }
    TRANSFORM(of_products)
    mend(corner, own, is_wanted);
    EACH(row, TILE) {
        bool is_inside = all(bvec2(is_wanted, corner.y + row < height));
        uint place = (corner.z * counts.y + own) * height + corner.y + row;
        if (TILE == 4u) write_values(RESULT, 0u, is_inside ? place : ~0u, corner.x / 4u, tile[row][0], tile[row][1], tile[row][2], tile[row][3]);
        if (TILE == 2u) EACH(column, 2u) {
            bool is_own = all(bvec2(is_inside, corner.x + column < width));
            vka_write(RESULT, 0u, is_own ? place * width + corner.x + column : ~0u, bits_of(tile[row][column]));
        }
    }
}
