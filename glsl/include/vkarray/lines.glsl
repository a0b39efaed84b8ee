// Makes a linked kernel: one with its own `main` and workgroup size, that reads and writes operands of
// any dtype, view and expression, and is split to fit the device. It declares no buffer and no push
// constant. The Rust side is `Kernel::linked` and `Launch`.
//
// An operand is named by its slot, which should be a constant, and an element by a line and an index
// along that. Lines count from 0 in each dispatch, and indices from 0 in each piece. A flat slot is the
// same for every line.
#ifndef VKA_LINES_GLSL
#define VKA_LINES_GLSL

#include <vkarray/internal/place.glsl>
#include <vkarray/internal/lines_header.glsl>

layout(constant_id = 118) const uint VKA_PARAMETERS = 0;
layout(constant_id = 119) const uint VKA_LINE_NUMBERS = 0;

// These are placeholders, which the linker defines.

// The elements of each of the slot's lines, or of this piece of them.
uint vka_length(const uint slot) { return 0u; }
// An element, in the slot's dtype. Past the last line or index it gives the last. A slot that is
// empty, or cannot be read, gives 0.
Bits vka_read(const uint slot, const uint line, const uint index) { return Bits(0); }
// Reading four neighbours at once. `vka_fetch_row` fetches the elements from index 4 * quad on, and `vka_fetched` gives
// one of them. That takes one load where a slot of `Launch::read_quads` or `read_rows` is contiguous. Only the latter
// has rows other than 0. Past the last row it gives the last, and past the last index a lane has any value.
void vka_fetch_row(const uint slot, const uint line, const uint row, const uint quad) {}
Bits vka_fetched(const uint slot, const uint lane) { return Bits(0); }
// Stores a value of the slot's dtype. Past the last line or index it does nothing. No other
// invocation of the dispatch may write that element, or read it afterwards.
void vka_write(const uint slot, const uint line, const uint index, const Bits value) {}

// Each changes a word of an atomic slot, and gives what it was. Past the last line or index, it does nothing.
uint vka_atomic_add(const uint slot, const uint line, const uint index, const uint value) { return 0u; }
uint vka_atomic_max(const uint slot, const uint line, const uint index, const uint value) { return 0u; }

void vka_fetch(const uint slot, const uint line, const uint quad) { vka_fetch_row(slot, line, 0u, quad); }

// The lines of this dispatch.
uint vka_line_count() { return vka_param(VKA_LINE_COUNT); }

// A line's crew is the invocations that it is given: one, unless the launch asks for more.
uint vka_crew_size() { return vka_param(VKA_CREW_SIZE); }
uint vka_crew_member() { return gl_GlobalInvocationID.x % vka_crew_size(); }

// This invocation's line. The spare invocations of the last workgroup get one past the last, or more.
uint vka_own_line() { return gl_GlobalInvocationID.x / vka_crew_size(); }

// A line's row-major number among all lines of the launch, as a u64.
Bits vka_line_number(const uint line) { return vka_read(VKA_LINE_NUMBERS, line, 0u); }

// The index, in the uncut line, at which this piece starts, as a u64.
Bits vka_piece_start() { return Bits(vka_param(VKA_PIECE_START), vka_param(VKA_PIECE_START + 1u)); }
bool vka_is_last_piece() { return vka_param(VKA_LAST_PIECE) != 0u; }

// One of the words given to `Launch::params`, or 0 past the last. The index must be the same in all
// invocations.
uint vka_parameter(const uint index) {
    return index < VKA_PARAMETERS ? vka_param(VKA_FIRST_PARAMETER + index) : 0u;
}

#endif
