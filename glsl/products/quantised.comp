#version 450
// A few vectors times a matrix of quantised weights, each byte of which is read once. A line is some rows of the matrix, which a
// team of invocations takes in turns, a chunk of 32 codes at a time.

#extension GL_EXT_control_flow_attributes : require
#define VKA_REAL 32
#include <vkarray/lines.glsl>
#include "value.glsl"

layout(local_size_x = 64) in;

const uint WORDS = 0, DECODER = 1, VECTORS = 2, RESULT = 3;
const uint CHUNK = 32;
// Sums start afresh after this many chunks, which keeps their error near the root of their length.
const uint CHUNKS_OF_SUM = 16;

layout(constant_id = 0) const uint BITS = 8;
layout(constant_id = 1) const bool IS_SIGNED = false;
// The rows of the matrix in a line, and the vectors.
layout(constant_id = 2) const uint ROWS = 1;
layout(constant_id = 3) const uint VECTOR_COUNT = 1;
// The invocations of a line: 1, or a whole workgroup.
layout(constant_id = 4) const uint TEAM = 1;

// A placeholder, which gives the expression of a slot for a code, with the values of the block that was last read.
Bits vka_apply(const uint slot, const Bits code) { return code; }

#define EACH(index, count) [[unroll]] for (uint index = 0u; index < (count); index++)
#define EACH_RESULT EACH(row, ROWS) EACH(vector, VECTOR_COUNT)

float sums[ROWS][VECTOR_COUNT], totals[ROWS][VECTOR_COUNT];
shared float of_members[ROWS][VECTOR_COUNT][TEAM];

// The words of a chunk, of which there are as many as a code has bits.
uint words[8];

void load_words(const uint line, const uint row, const uint chunk) {
    if (BITS >= 4u) EACH(quad, BITS / 4u) {
        vka_fetch_row(WORDS, line, row, chunk * (BITS / 4u) + quad);
        EACH(lane, 4u) words[4u * quad + lane] = vka_fetched(WORDS, lane).x;
    }
    if (BITS < 4u) EACH(word, BITS) words[word] = vka_read(WORDS, line, row * vka_parameter(0u) * BITS + chunk * BITS + word).x;
}

Bits code_at(const uint place) {
    uint word = words[place * BITS / 32u], above = 32u - BITS - place * BITS % 32u;
    // A small integer has zeros above its byte.
    return Bits(IS_SIGNED && BITS < 8u ? uint(int(word << above) >> (32u - BITS)) & 0xffu : word << above >> (32u - BITS), 0);
}

void add_chunk(const uint line, const uint chunk, const uint block, const uint blocks) {
    float elements[VECTOR_COUNT][CHUNK];
    EACH(vector, VECTOR_COUNT) EACH(quad, CHUNK / 4u) {
        vka_fetch_row(VECTORS, 0u, vector, chunk * (CHUNK / 4u) + quad);
        EACH(lane, 4u) elements[vector][4u * quad + lane] = value_of(vka_fetched(VECTORS, lane));
    }
    EACH(row, ROWS) {
        load_words(line, row, chunk);
        vka_read(DECODER, line, row * blocks + block);
        // Two sums let a CPU work on one while it waits for the other.
        vec2 of_chunk[VECTOR_COUNT];
        EACH(vector, VECTOR_COUNT) of_chunk[vector] = vec2(0);
        EACH(pair, CHUNK / 2u) {
            vec2 weights = vec2(value_of(vka_apply(DECODER, code_at(2u * pair))), value_of(vka_apply(DECODER, code_at(2u * pair + 1u))));
            EACH(vector, VECTOR_COUNT) of_chunk[vector] = fma(weights, vec2(elements[vector][2u * pair], elements[vector][2u * pair + 1u]), of_chunk[vector]);
        }
        EACH(vector, VECTOR_COUNT) sums[row][vector] += of_chunk[vector].x + of_chunk[vector].y;
    }
}

void main() {
    uint line = TEAM == 1u ? gl_GlobalInvocationID.x : gl_WorkGroupID.x, member = TEAM == 1u ? 0u : gl_LocalInvocationIndex;
    // The chunks of a row, its blocks, and the shift that gives a chunk's block.
    uint chunks = vka_parameter(0u), blocks = vka_parameter(1u), shift = vka_parameter(2u);
    EACH_RESULT totals[row][vector] = 0.0;
    for (uint chunk = member; chunk < chunks;) {
        EACH_RESULT sums[row][vector] = 0.0;
        for (uint end = min(chunk + CHUNKS_OF_SUM * TEAM, chunks); chunk < end; chunk += TEAM) add_chunk(line, chunk, chunk >> shift, blocks);
        EACH_RESULT totals[row][vector] += sums[row][vector];
    }
    if (TEAM > 1u) {
        for (uint apart = TEAM / 2u; apart > 0u; apart /= 2u) {
            if (member < 2u * apart && member >= apart) EACH_RESULT of_members[row][vector][member] = totals[row][vector];
            barrier();
            if (member < apart) EACH_RESULT totals[row][vector] += of_members[row][vector][member + apart];
        }
    }
    EACH_RESULT vka_write(RESULT, line, member == 0u ? row * VECTOR_COUNT + vector : ~0u, bits_of(totals[row][vector]));
}
