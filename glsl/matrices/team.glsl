// A workgroup takes one matrix of up to 64 x 64, and each invocation a column of it. The methods are those of registers.glsl.
//
// The matrix lies in shared memory, or else in scratch. In scratch, the rotations of `eigh` and `svd` may take several dispatches.
#include "numerics.glsl"

layout(local_size_x_id = 0) in;

// As `Factorisation` in src/ops/matrices/operation.rs numbers them.
const uint DET = 0, INV = 1, SOLVE = 2, CHOLESKY = 3, EIGH = 4, SVD = 5;
layout(constant_id = 1) const uint OPERATION = DET;
// The entries of shared memory. With only 1, they are in scratch.
layout(constant_id = 2) const uint ROOM = 1;
// The stages that this dispatch runs.
layout(constant_id = 3) const bool LOADS = true;
layout(constant_id = 4) const bool FINISHES = true;

// The slots and the parameters, as src/ops/matrices/team.rs lists them.
const uint MATRIX = 0, RIGHT_SIDES = 1, FIRST = 2, SECOND = 3, THIRD = 4, SCRATCH = 5;
const uint ROWS = 0, COLUMNS = 1, OTHERS = 2, SWEEPS = 3;
const uint MAX_SIDE = 64;

shared Real entries[ROOM];
// A number for each row or column, twice, and the column with each rank.
shared Real factors[MAX_SIDE], keys[MAX_SIDE];
shared uint ranked[MAX_SIDE];
// The exponent that elimination has scaled each row by.
shared int powers[MAX_SIDE];
shared uint shared_size, shared_sweeps;

uint line, own, rows, columns, pitch;

Real entry(const uint at) { return ROOM > 1u ? entries[min(at, ROOM - 1u)] : vka_real(vka_read(SCRATCH, line, at)); }

void set_entry(const uint at, const Real value) {
    if (ROOM > 1u) entries[min(at, ROOM - 1u)] = value;
    if (ROOM == 1u) vka_write(SCRATCH, line, at, vka_bits(value));
}

Real get(const uint row, const uint column) { return entry(row * pitch + column); }
void set(const uint row, const uint column, const Real value) { set_entry(row * pitch + column, value); }

// Lets each invocation see what the others have written.
void meet() {
    if (ROOM == 1u) memoryBarrierBuffer();
    barrier();
}

void put(const uint slot, const uint at, const Real value, const bool is_lost) { vka_write(slot, line, at, vka_bits(mix(value, vka_nan(), is_lost))); }

// Loads the matrix, or the symmetric one of its lower triangle. Returns its size.
uint load(const bool is_symmetric) {
    if (own == 0u) shared_size = 0u;
    barrier();
    uint size = 0u;
    for (uint i = 0u; own < columns && i < rows; i++) {
        Real value = vka_real(vka_read(MATRIX, line, is_symmetric ? max(i, own) * columns + min(i, own) : i * columns + own));
        set(i, own, value);
        size = max(size, size_of(value));
    }
    atomicMax(shared_size, size);
    barrier();
    return shared_size;
}

void scale_column(const uint column, const int power) {
    for (uint i = 0u; i < rows; i++) set(i, column, vka_scale(get(i, column), power));
}

// Swaps two rows of a column, and takes the multiples of the upper one from those below.
void eliminate_in(const uint column, const uint k, const uint pivot_row) {
    Real top = get(pivot_row, column);
    set(pivot_row, column, get(k, column));
    set(k, column, top);
    for (uint i = k + 1u; i < rows; i++) set(i, column, get(i, column) - factors[i] * top);
}

// `det`, `inv` and `solve`. The right sides lie beside the matrix, and the pivots end up in `keys`.
void eliminate() {
    uint others = vka_parameter(OTHERS), side = columns + own, own_size = 0u;
    pitch = columns + others;
    uint size = load(false);
    meet();
    if (own < rows) {
        uint row_size = 0u;
        for (uint j = 0u; j < columns; j++) row_size = max(row_size, size_of(get(own, j)));
        powers[own] = row_power(row_size, size);
        for (uint j = 0u; j < columns; j++) set(own, j, vka_scale(get(own, j), powers[own]));
    }
    meet();
    int greatest = -2 * VKA_BIAS;
    for (uint i = 0u; own < others && i < rows; i++) {
        Real value = OPERATION == SOLVE ? vka_real(vka_read(RIGHT_SIDES, line, i * others + own)) : Real(i == own);
        set(i, side, value);
        own_size = max(own_size, size_of(value));
        greatest = max(greatest, lifted_exponent(value, powers[i]));
    }
    int own_power = OPERATION == SOLVE ? eliminating_power(greatest) : -powers[min(own, rows - 1u)];
    for (uint i = 0u; OPERATION == SOLVE && own < others && i < rows; i++) set(i, side, vka_scale(get(i, side), powers[i] + own_power));
    meet();

    bool is_singular = false;
    Wide product = Wide(Real(1), 0);
    for (uint k = 0u; k < rows; k++) {
        uint pivot_row = k;
        Real pivot = get(k, k);
        for (uint i = k + 1u; i < rows; i++) {
            Real other = get(i, k);
            pivot_row = abs(other) > abs(pivot) ? i : pivot_row;
            pivot = abs(other) > abs(pivot) ? other : pivot;
        }
        is_singular = any(bvec2(is_singular, pivot == Real(0)));
        if (OPERATION == DET) product = times_pivot(Wide(product.value, product.exponent - powers[k]), pivot_row == k ? pivot : -pivot);
        if (own == k) keys[k] = pivot;
        if (own > k && own < rows) factors[own] = vka_divide(get(own == pivot_row ? k : own, k), pivot);
        meet();
        if (own > k && own < columns) eliminate_in(own, k, pivot_row);
        if (OPERATION != DET && own < others) eliminate_in(side, k, pivot_row);
        meet();
    }

    if (OPERATION == DET && own == 0u) put(FIRST, 0u, is_singular ? Real(0) : joined(product), !is_finite_size(size));
    for (uint up = 0u; OPERATION != DET && own < others && up < rows; up++) {
        uint i = rows - 1u - up;
        Real rest = get(i, side);
        for (uint k = i + 1u; k < rows; k++) rest -= get(i, k) * get(k, side);
        rest = vka_divide(rest, keys[i]);
        set(i, side, rest);
        put(FIRST, i * others + own, vka_scale(rest, -own_power), is_singular || !is_finite_size(max(size, own_size)));
    }
}

void cholesky() {
    uint size = load(true);
    int half_power = max(eliminating_power(exponent_of_size(size)), 0) / 2;
    if (own < columns) scale_column(own, 2 * half_power);
    meet();
    bool is_lost = !is_finite_size(size);
    for (uint k = 0u; k < rows; k++) {
        Real pivot = get(k, k), root = vka_sqrt(pivot);
        is_lost = any(bvec3(is_lost, pivot <= Real(0), !vka_is_finite(pivot)));
        if (own >= k && own < rows) factors[own] = own == k ? root : vka_divide(get(own, k), root);
        meet();
        if (own >= k && own < rows) set(own, k, factors[own]);
        for (uint i = own; own > k && i < rows; i++) set(i, own, get(i, own) - factors[i] * factors[own]);
        meet();
    }
    for (uint i = 0u; own < columns && i < rows; i++) put(FIRST, i * columns + own, i >= own ? get(i, own) * vka_pow2(-half_power) : Real(0), is_lost);
}

// For rotations, the matrix that gathers them lies below. After it come the exponent that the matrix was scaled by, or NaN, and whether the last sweep turned anything.
uint power_at() { return (rows + columns) * columns; }

void begin_turning() {
    uint size = load(OPERATION == EIGH);
    for (uint i = 0u; own < columns && i < rows + columns; i++) {
        set(i, own, i >= rows ? Real(i - rows == own) : is_finite_size(size) ? vka_scale(get(i, own), turning_power(size)) : Real(0));
    }
    if (own == 0u) set_entry(power_at(), is_finite_size(size) ? Real(turning_power(size)) : vka_nan());
    if (own == 0u) set_entry(power_at() + 1u, Real(1));
    meet();
}

Real dot_of_columns(const uint p, const uint q, const uint first_row) {
    Real sum = Real(0);
    for (uint i = first_row; i < rows; i++) sum += get(i, p) * get(i, q);
    return sum;
}

void rotate_entries(const uint first_at, const uint second_at, const Turn turn) {
    Real first = entry(first_at), second = entry(second_at);
    rotate(first, second, turn);
    set_entry(first_at, first);
    set_entry(second_at, second);
}

// One round of a tournament, in which each column meets another. Returns whether this invocation's pair has turned.
bool turn_pairs(const uint round, const uint rounds) {
    uint p = (round + own) % rounds, q = own == 0u ? rounds : (round + rounds - own % rounds) % rounds;
    bool plays = 2u * own <= rounds && q < columns;
    Real first = Real(0), second = Real(0), across = Real(0);
    if (OPERATION == EIGH && plays) first = get(p, p), second = get(q, q), across = get(q, p);
    for (uint i = 0u; OPERATION == SVD && plays && i < rows; i++) {
        Real x = get(i, p), y = get(i, q);
        first += x * x, second += y * y, across += x * y;
    }
    bool turns = (OPERATION == SVD ? min(first, second) : abs(across)) > NEGLIGIBLE && needs_turn(first, second, across, OPERATION == SVD ? rows : 1u);
    Turn turn = turn_for(first, second, turns ? across : Real(1));
    for (uint i = 0u; turns && i < rows + columns; i++) rotate_entries(i * pitch + p, i * pitch + q, turn);
    meet();
    if (OPERATION == EIGH) {
        for (uint j = 0u; turns && j < columns; j++) rotate_entries(p * pitch + j, q * pitch + j, turn);
        if (turns) set(p, p, first - turn.moved), set(q, q, second + turn.moved), set(p, q, Real(0)), set(q, p, Real(0));
        meet();
    }
    return turns;
}

void sweep() {
    // An odd number of columns has one sit out in each round.
    uint rounds = (columns - 1u) | 1u, most = vka_parameter(SWEEPS), done = 0u;
    if (own == 0u) shared_sweeps = uint(entry(power_at() + 1u));
    barrier();
    uint wanted = shared_sweeps;
    while (done < min(wanted, most)) {
        bool has_turned = false;
        for (uint round = 0u; round < rounds; round++) has_turned = any(bvec2(turn_pairs(round, rounds), has_turned));
        done++;
        if (has_turned) atomicMax(shared_sweeps, done + 1u);
        barrier();
        wanted = shared_sweeps;
    }
    if (own == 0u) set_entry(power_at() + 1u, Real(wanted > done));
}

// Takes from the column `target` its reflection in the mirror whose normal is the column with the rank k.
void reflect_column(const uint target, const uint k) {
    Real along = factors[k] * dot_of_columns(ranked[k], target, k);
    for (uint i = k; i < rows; i++) set(i, target, get(i, target) - along * get(i, ranked[k]));
}

// Replaces the columns by orthonormal ones. Returns the sign by which this invocation's, which has this `rank`, differs from the direction that it had.
Real orthonormalise(const uint rank) {
    Real side = Real(1);
    for (uint k = 0u; k < columns; k++) {
        if (rank == k) {
            Real squares = dot_of_columns(own, own, k), length = can_reflect(squares) ? vka_sqrt(squares) : Real(1);
            side = vka_copysign(Real(1), get(k, own));
            for (uint i = k; i < rows; i++) set(i, own, vka_divide(get(i, own), length) + (i == k ? side : Real(0)));
            factors[k] = can_reflect(squares) ? vka_divide(Real(1), abs(get(k, own))) : Real(0);
            side = can_reflect(squares) ? -side : side;
        }
        meet();
        if (rank > k && rank < columns) reflect_column(own, k);
    }
    // The mirrors are applied to the identity, the last first, and each one's own column is made once the others are done with it.
    for (uint back = 0u; back < columns; back++) {
        uint k = columns - 1u - back;
        if (rank > k && rank < columns) reflect_column(own, k);
        meet();
        Real along = rank == k ? factors[k] * get(k, own) : Real(0);
        for (uint i = 0u; rank == k && i < rows; i++) set(i, own, i < k ? Real(0) : Real(i == k) - along * get(i, own));
    }
    return side;
}

void finish_turning() {
    Real power = entry(power_at()), key = Real(0), greatest = Real(0);
    bool is_lost = vka_is_nan(power), has_column = own < columns;
    if (has_column) keys[own] = key = OPERATION == SVD ? -dot_of_columns(own, own, 0u) : get(own, own);
    barrier();
    uint rank = has_column ? 0u : MAX_SIDE;
    for (uint j = 0u; has_column && j < columns; j++) {
        rank += uint(keys[j] < key || (keys[j] == key && j < own));
        Real own_entry = get(rows + j, own);
        greatest = abs(own_entry) > abs(greatest) ? own_entry : greatest;
    }
    if (has_column) ranked[rank] = own;
    barrier();
    Real sign = vka_copysign(Real(1), greatest), side = OPERATION == SVD ? orthonormalise(rank) : Real(1);
    if (!has_column) return;
    Real value = vka_scale(OPERATION == SVD ? vka_sqrt(abs(key)) : key, is_lost ? 0 : -int(power));
    put(OPERATION == SVD ? SECOND : FIRST, rank, value, is_lost);
    for (uint i = 0u; i < columns; i++) put(OPERATION == SVD ? THIRD : SECOND, i * columns + rank, get(rows + i, own) * sign, is_lost);
    for (uint i = 0u; OPERATION == SVD && i < rows; i++) put(FIRST, i * columns + rank, get(i, own) * sign * side, is_lost);
}

void main() {
    line = gl_WorkGroupID.x, own = gl_LocalInvocationIndex;
    rows = vka_parameter(ROWS), columns = vka_parameter(COLUMNS), pitch = columns;
    if (OPERATION < CHOLESKY) eliminate();
    if (OPERATION == CHOLESKY) cholesky();
    if (OPERATION > CHOLESKY) {
        if (LOADS) begin_turning();
        sweep();
        if (FINISHES) finish_turning();
    }
}
