// Makes a linked kernel over lines whose operands have names. It has all of lines.glsl, whose functions
// take `NAME.slot`. Declare the operands at the top level:
//
//   VKA_INPUT(type, name);      read with    vka_at(name, line, index)
//   VKA_OUTPUT(type, name);     written with vka_set(name, line, index, value), every element of it
//   VKA_UPDATED(type, name);    both
//   VKA_ATOMIC(name);           words for    vka_add_to(name, line, index, value), vka_raise and vka_at
//   VKA_CARRY(count, name);     `count` Bits that a piece of a line leaves for the next, for vka_read and vka_write
//   VKA_PARAMETER(type, name);  a variable that holds the launch's value
//
// A slot's type is float, double, int, uint, bool, int64 or uint64; the last two are `Bits`. A parameter's is
// one of the first five, or a vector of float, int or uint.
//
// These say how the work is shared out. Each takes a constant expression, of specialization constants too:
//
//   VKA_INVOCATIONS_PER_LINE(count);  or  VKA_WORKGROUPS_PER_LINE(count);
//   VKA_PIECES(length);         lines may be cut into pieces of at most this length; a carry allows that by itself
#ifndef VKA_NAMED_LINES_GLSL
#define VKA_NAMED_LINES_GLSL

#include <vkarray/lines.glsl>

#define VKA_WHERE const uint line, const uint index
#define VKA_READ_FROM(slot) vka_read(slot, line, index)
#define VKA_WRITE_TO(slot, bits) vka_write(slot, line, index, bits)
#define VKA_ADD_TO(slot, value) vka_atomic_add(slot, line, index, value)
#define VKA_RAISE(slot, value) vka_atomic_max(slot, line, index, value)
#include <vkarray/internal/declarations.glsl>

struct VkaCarry_uint64 { uint slot; };
#define VKA_CARRY(count, name) VKA_SLOT(Carry, uint64, name); VKA_SETTING(carry_##name, count)

#define VKA_INVOCATIONS_PER_LINE(count) VKA_SETTING(invocations_per_line, count)
#define VKA_WORKGROUPS_PER_LINE(count) VKA_SETTING(workgroups_per_line, count)
#define VKA_PIECES(length) VKA_SETTING(pieces, length)

// The elements of each of a slot's lines, or of this piece of them.
#define vka_shape(name) vka_length(name.slot)

#endif
