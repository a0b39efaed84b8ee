// The steps of chain.comp, on matrices of up to 4 x 4, which an invocation keeps in registers. A line is one matrix of each operand.
//
// The linker makes a copy of this shader for each step, with its own constants and results.
#include "numerics.glsl"

// The shape of the step's first source, or of the matrix that it loads or stores; and the columns of its second source.
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 1;
layout(constant_id = 3) const uint OTHERS = 1;
layout(constant_id = 4) const uint SLOT = 0;
// Whether a store's slot has the whole matrix as one row.
layout(constant_id = 5) const bool IS_FLAT = false;
// The number of sources, and where each lies among the results of its step: a byte each for its first entry, its row stride and its column stride.
layout(constant_id = 6) const uint SOURCES = 0;
layout(constant_id = 7) const uint VIEW_0 = 0;
layout(constant_id = 8) const uint VIEW_1 = 0;
layout(constant_id = 9) const uint VIEW_2 = 0;
layout(constant_id = 10) const uint VIEW_3 = 0;

// Placeholders, which the linker defines.
Real vka_source(const uint which, const uint at) { return Real(0); }
void vka_share_with(const uint slot, const uint which, const Bits value) {}
void vka_write_quad(const uint slot, const uint line, const uint row, const uint quad, const uvec4 low, const uvec4 high) {}

// Up to three results, each in row-major order from a multiple of 16 on.
Real results[48];
const uint SECOND = 16, THIRD = 32;

vka_export Real result(const uint at) { return results[at]; }

Real source(const uint which, const uint row, const uint column) {
    uint view = which == 0u ? VIEW_0 : which == 1u ? VIEW_1 : which == 2u ? VIEW_2 : VIEW_3;
    return vka_source(which, (view + row * (view >> 8) + column * (view >> 16)) & 0xffu);
}

// All loops have constant bounds, so that every index is known once they are unrolled.
#define EACH(index, count) [[unroll]] for (uint index = 0u; index < count; index++)
#define EACH_AFTER(index, earlier, count) EACH(index, count) if (index > earlier)
#define EACH_BEFORE(index, later, count) EACH(index, count) if (index < later)

// The slot's expression, whose operands are arrays and the sources.
vka_export void map(const uint line) {
    EACH(at, ROWS * COLUMNS) {
        if (at % 4u == 0u) vka_fetch(SLOT, line, at / 4u);
        EACH(which, SOURCES) vka_share_with(SLOT, which, vka_bits(source(which, at / COLUMNS, at % COLUMNS)));
        results[at] = vka_real(vka_fetched(SLOT, at % 4u));
    }
}

vka_export void copy(const uint line) { EACH(at, ROWS * COLUMNS) results[at] = source(0u, at / COLUMNS, at % COLUMNS); }

vka_export void store(const uint line) {
    const uint LINES = IS_FLAT ? 1u : ROWS, LENGTH = ROWS * COLUMNS / LINES;
    EACH(row, LINES) EACH(quad, (LENGTH + 3u) / 4u) {
        uvec4 low, high;
        EACH(lane, 4u) {
            uint at = row * LENGTH + min(4u * quad + lane, LENGTH - 1u);
            Bits bits = vka_bits(source(0u, at / COLUMNS, at % COLUMNS));
            low[lane] = bits.x;
            high[lane] = bits.y;
        }
        vka_write_quad(SLOT, line, row, quad, low, high);
    }
}

vka_export void matmul(const uint line) {
    EACH(row, ROWS) EACH(column, OTHERS) {
        Real sum = Real(0);
        EACH(inner, COLUMNS) sum += source(0u, row, inner) * source(1u, inner, column);
        results[row * OTHERS + column] = sum;
    }
}

// The matrix that a step works on, and a second one beside it.
Real a[4][4], b[4][4];

// Takes the first source, or the symmetric matrix of its lower triangle. Returns its size.
uint take(const bool is_symmetric) {
    uint size = 0u;
    EACH(i, ROWS) EACH(j, COLUMNS) {
        a[i][j] = is_symmetric ? source(0u, max(i, j), min(i, j)) : source(0u, i, j);
        size = max(size, size_of(a[i][j]));
    }
    return size;
}

void swap_if(const bool swaps, inout Real first, inout Real second) {
    Real kept = mix(first, second, swaps);
    second = mix(second, first, swaps);
    first = kept;
}

// Whether step k of the elimination swapped its row with row i. It tries them in order.
bool swapped[4][4];

// The exponent that each row of the matrix was scaled by.
int powers[4];

// Scales the rows of `a`, which has this size, and turns it into its triangular factors L and U. Returns whether a pivot is zero.
bool eliminate(const uint size) {
    bool is_singular = false;
    EACH(i, ROWS) {
        uint row_size = 0u;
        EACH(j, ROWS) row_size = max(row_size, size_of(a[i][j]));
        powers[i] = row_power(row_size, size);
        EACH(j, ROWS) a[i][j] = vka_scale(a[i][j], powers[i]);
    }
    EACH(k, ROWS) {
        EACH_AFTER(i, k, ROWS) {
            swapped[k][i] = abs(a[i][k]) > abs(a[k][k]);
            EACH(j, ROWS) swap_if(swapped[k][i], a[k][j], a[i][j]);
        }
        is_singular = any(bvec2(is_singular, a[k][k] == Real(0)));
        EACH_AFTER(i, k, ROWS) {
            // A true division makes equal rows cancel exactly.
            a[i][k] = vka_divide(a[i][k], a[k][k]);
            EACH_AFTER(j, k, ROWS) a[i][j] -= a[i][k] * a[k][j];
        }
    }
    return is_singular;
}

vka_export void det(const uint line) {
    uint size = take(false);
    bool is_singular = eliminate(size), is_odd = false;
    Wide product = Wide(Real(1), 0);
    EACH(k, ROWS) {
        product.exponent -= powers[k];
        product = times_pivot(product, a[k][k]);
        EACH_AFTER(i, k, ROWS) is_odd = is_odd != swapped[k][i];
    }
    Real value = mix(mix(joined(product), -joined(product), is_odd), Real(0), is_singular);
    results[0] = mix(vka_nan(), value, is_finite_size(size));
}

// Makes `b` the inverse of a 3 x 3 matrix by its cofactors, in a fraction of elimination's time. Returns whether that meets the bound on residuals.
//
// With F the Frobenius norm, the residual is at most 0.8 eps F^3 / |det|, which is within the bound while F^3 / |det| is under 1000.
bool invert_by_cofactors() {
    const int WORST_RATIO = 9, REACH = 20;
    Real squares[3], det = Real(0);
    EACH(i, 3u) squares[i] = a[i][0] * a[i][0] + a[i][1] * a[i][1] + a[i][2] * a[i][2];
    EACH(i, 3u) EACH(j, 3u) b[j][i] = a[(i + 1u) % 3u][(j + 1u) % 3u] * a[(i + 2u) % 3u][(j + 2u) % 3u] - a[(i + 1u) % 3u][(j + 2u) % 3u] * a[(i + 2u) % 3u][(j + 1u) % 3u];
    EACH(j, 3u) det += a[0][j] * b[j][0];
    Real inverse = vka_near_quotient(Real(1), det), total = squares[0] + squares[1] + squares[2];
    EACH(i, 3u) EACH(j, 3u) b[i][j] *= inverse;
    // Within 2^REACH of 1, nothing here overflows or vanishes. A matrix that is not finite lies outside.
    bool is_in_reach = abs(exponent_of_size(size_of(total))) < 2 * REACH;
    return all(bvec2(is_in_reach, det * det >= total * total * (total * vka_pow2(-2 * WORST_RATIO))));
}

// Makes `b` the inverse of `a`, whose size this is.
void invert_by_elimination(const uint size) {
    bool is_singular = eliminate(size);
    // Every entry of the result is a multiple of this, so NaN reaches them all.
    Real factor = mix(Real(1), vka_nan(), any(bvec2(is_singular, !is_finite_size(size))));
    EACH(j, ROWS) {
        b[j][j] = factor;
        EACH_AFTER(i, j, ROWS) {
            b[i][j] = -a[i][j] * factor;
            EACH_AFTER(k, j, ROWS) if (k < i) b[i][j] -= a[i][k] * b[k][j];
        }
        EACH(up, ROWS) {
            uint i = ROWS - 1u - up;
            Real rest = i >= j ? b[i][j] : -a[i][ROWS - 1u] * b[ROWS - 1u][j];
            EACH_AFTER(k, i, ROWS) if (i >= j || k < ROWS - 1u) rest -= a[i][k] * b[k][j];
            b[i][j] = rest * vka_near_quotient(Real(1), a[i][i]);
        }
    }
    // The swaps of rows are undone on the columns, the last first.
    EACH(back, ROWS) EACH(further, ROWS) {
        uint k = ROWS - 1u - back, i = ROWS - 1u - further;
        if (i > k) EACH(row, ROWS) swap_if(swapped[k][i], b[row][k], b[row][i]);
    }
    EACH(i, ROWS) EACH(j, ROWS) b[i][j] = vka_scale(b[i][j], powers[j]);
}

vka_export void inv(const uint line) {
    uint size = take(false);
    bool is_done = false;
    if (ROWS == 3u) is_done = invert_by_cofactors();
    [[dont_flatten]] if (!is_done) invert_by_elimination(size);
    EACH(i, ROWS) EACH(j, ROWS) results[i * ROWS + j] = b[i][j];
}

vka_export void solve(const uint line) {
    uint size = take(false);
    bool is_singular = eliminate(size);
    EACH(j, OTHERS) {
        uint own_size = 0u;
        int greatest = -2 * VKA_BIAS;
        EACH(i, ROWS) own_size = max(own_size, size_of(source(1u, i, j)));
        EACH(i, ROWS) greatest = max(greatest, lifted_exponent(source(1u, i, j), powers[i]));
        int own_power = eliminating_power(greatest);
        EACH(i, ROWS) b[i][j] = vka_scale(source(1u, i, j), powers[i] + own_power);
        EACH(k, ROWS) EACH_AFTER(i, k, ROWS) swap_if(swapped[k][i], b[k][j], b[i][j]);
        EACH(k, ROWS) EACH_AFTER(i, k, ROWS) b[i][j] -= a[i][k] * b[k][j];
        EACH(up, ROWS) {
            uint i = ROWS - 1u - up;
            EACH_AFTER(k, i, ROWS) b[i][j] -= a[i][k] * b[k][j];
            b[i][j] = vka_divide(b[i][j], a[i][i]);
        }
        bool is_lost = any(bvec2(is_singular, !is_finite_size(max(size, own_size))));
        EACH(i, ROWS) results[i * OTHERS + j] = mix(vka_scale(b[i][j], -own_power), vka_nan(), is_lost);
    }
}

vka_export void cholesky(const uint line) {
    uint size = take(true);
    int half_power = max(eliminating_power(exponent_of_size(size)), 0) / 2;
    bool is_lost = !is_finite_size(size);
    EACH(j, ROWS) EACH(i, ROWS) if (i >= j) {
        Real rest = a[i][j] * vka_pow2(2 * half_power);
        EACH_BEFORE(k, j, ROWS) rest -= b[i][k] * b[j][k];
        if (i == j) is_lost = any(bvec3(is_lost, rest <= Real(0), !vka_is_finite(rest)));
        b[i][j] = i == j ? vka_sqrt(rest) : vka_divide(rest, b[j][j]);
    }
    EACH(i, ROWS) EACH(j, ROWS) results[i * ROWS + j] = mix(i >= j ? b[i][j] * vka_pow2(-half_power) : Real(0), vka_nan(), is_lost);
}

// Rotations converge quadratically, in about five sweeps. This many end the loop on any data.
const uint MAX_SWEEPS = 24;

// Scales `a` for rotations, or zeroes it if it is not finite, and makes `b` the identity, which gathers them.
void begin_turning(const uint size) {
    EACH(i, ROWS) EACH(j, COLUMNS) a[i][j] = mix(Real(0), vka_scale(a[i][j], turning_power(size)), is_finite_size(size));
    EACH(i, COLUMNS) EACH(j, COLUMNS) b[i][j] = Real(i == j);
}

// What the columns are ordered by.
Real keys[4];

// Sorts the columns of `b`, and of `a` if it has the left vectors, by their keys. Equal ones keep their order.
void sort_columns(const bool descends) {
    EACH(pass, COLUMNS) EACH(p, COLUMNS) if (p + 1u + pass < COLUMNS) {
        uint q = (p + 1u) % 4u;
        bool swaps = descends ? keys[p] < keys[q] : keys[q] < keys[p];
        swap_if(swaps, keys[p], keys[q]);
        EACH(i, COLUMNS) swap_if(swaps, b[i][p], b[i][q]);
        if (descends) EACH(i, ROWS) swap_if(swaps, a[i][p], a[i][q]);
    }
}

// 1 or -1, whichever makes the first greatest entry of a column of `b` positive. It is NaN for a matrix that is not finite.
Real sign_of_column(const uint j, const uint size) {
    Real greatest = Real(0);
    EACH(i, COLUMNS) greatest = mix(greatest, b[i][j], abs(b[i][j]) > abs(greatest));
    return mix(vka_nan(), vka_copysign(Real(1), greatest), is_finite_size(size));
}

vka_export void eigh(const uint line) {
    uint size = take(true);
    begin_turning(size);
    bool has_turned = true;
    [[dont_unroll]] for (uint sweep = 0u; all(bvec2(has_turned, sweep < MAX_SWEEPS)); sweep++) {
        has_turned = false;
        EACH(p, ROWS) EACH_AFTER(q, p, ROWS) {
            // Only the lower triangle is kept up.
            if (all(bvec2(abs(a[q][p]) > NEGLIGIBLE, needs_turn(a[p][p], a[q][q], a[q][p], 1u)))) {
                Turn turn = turn_for(a[p][p], a[q][q], a[q][p]);
                a[p][p] -= turn.moved;
                a[q][q] += turn.moved;
                a[q][p] = Real(0);
                EACH(i, ROWS) {
                    if (i != p && i != q) rotate(a[max(i, p)][min(i, p)], a[max(i, q)][min(i, q)], turn);
                    rotate(b[i][p], b[i][q], turn);
                }
                has_turned = true;
            }
        }
    }
    EACH(j, ROWS) keys[j] = a[j][j];
    sort_columns(false);
    EACH(j, ROWS) {
        Real sign = sign_of_column(j, size);
        results[j] = vka_scale(keys[j], -turning_power(size)) * abs(sign);
        EACH(i, ROWS) results[SECOND + i * ROWS + j] = b[i][j] * sign;
    }
}

Real dot_of_columns(const uint p, const uint q, const uint first_row) {
    Real sum = Real(0);
    EACH(i, ROWS) if (i >= first_row) sum += a[i][p] * a[i][q];
    return sum;
}

// The matrix has no more columns than rows. Rotations make its columns orthogonal, and their lengths are then the singular values. The left vectors come from
// reflections, which are orthonormal however short a column is. The results are U, the values and V.
vka_export void svd(const uint line) {
    uint size = take(false);
    begin_turning(size);
    bool has_turned = true;
    [[dont_unroll]] for (uint sweep = 0u; all(bvec2(has_turned, sweep < MAX_SWEEPS)); sweep++) {
        has_turned = false;
        EACH(p, COLUMNS) EACH_AFTER(q, p, COLUMNS) {
            Real first = dot_of_columns(p, p, 0u), second = dot_of_columns(q, q, 0u), across = dot_of_columns(p, q, 0u);
            if (all(bvec2(min(first, second) > NEGLIGIBLE, needs_turn(first, second, across, ROWS)))) {
                Turn turn = turn_for(first, second, across);
                EACH(i, ROWS) rotate(a[i][p], a[i][q], turn);
                EACH(i, COLUMNS) rotate(b[i][p], b[i][q], turn);
                has_turned = true;
            }
        }
    }
    EACH(j, COLUMNS) keys[j] = dot_of_columns(j, j, 0u);
    sort_columns(true);

    // Column k becomes the normal of the k-th mirror, from row k down.
    Real weights[4], u[4][4];
    EACH(k, COLUMNS) {
        Real squares = dot_of_columns(k, k, k), length = mix(Real(1), vka_sqrt(squares), can_reflect(squares));
        Real side = vka_copysign(Real(1), a[k][k]), sign = sign_of_column(k, size);
        EACH(i, ROWS) if (i >= k) a[i][k] = vka_divide(a[i][k], length);
        a[k][k] += side;
        weights[k] = mix(Real(0), vka_divide(Real(1), abs(a[k][k])), can_reflect(squares));
        EACH_AFTER(j, k, COLUMNS) {
            Real along = weights[k] * dot_of_columns(k, j, k);
            EACH_AFTER(i, k, ROWS) a[i][j] -= along * a[i][k];
        }
        EACH(i, ROWS) u[i][k] = i == k ? mix(side, -side, can_reflect(squares)) * sign : Real(0);
        results[SECOND + k] = vka_scale(vka_sqrt(keys[k]), -turning_power(size)) * abs(sign);
        EACH(i, COLUMNS) results[THIRD + i * COLUMNS + k] = b[i][k] * sign;
    }
    EACH(j, COLUMNS) {
        EACH(back, COLUMNS) if (back <= j) {
            uint k = j - back;
            Real along = Real(0);
            EACH(i, ROWS) if (i >= k) along += a[i][k] * u[i][j];
            EACH(i, ROWS) if (i >= k) u[i][j] -= weights[k] * along * a[i][k];
        }
        EACH(i, ROWS) results[i * COLUMNS + j] = u[i][j];
    }
}
