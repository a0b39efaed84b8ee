// Makes the shader that turns ledgers into results. After including this, define:
//
//   void settle(const uint ledger);
//
// It is called once for each output, whose first ledger starts at vka_ledgers[ledger], and must store
// each of the output's results. It may overwrite that output's ledgers. Keep it under 30000 loop passes.

#include <vkarray/ledger.glsl>

// The results of an output.
layout(constant_id = 112) const uint VKA_RESULTS = 1;

// A word, added up over the output's copies of the ledger, with no carry into the next.
uint vka_ledger_total(const uint ledger, const uint word) {
    uint total = 0u;
    for (uint copy = 0u; copy < vka_ledger_copies(); copy++) {
        total += vka_ledgers[ledger + copy * VKA_LEDGER_WORDS + word];
    }
    return total;
}

uint vka_settled_output() { return vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex; }

// Stores a value of the accumulator's result dtype. One past the last result is dropped.
void vka_store_result(const uint result, const Bits value) {
    if (result >= VKA_RESULTS) return;
    Bits bits = vka_encode(value);
    vka_store(vka_outer(vka_settled_output()), result, 0u, 1u, uvec4(bits.x), uvec4(bits.y));
}

void settle(const uint ledger);

vka_export void vka_settle() {
    vka_begin();
    uint index = vka_settled_output();
    if (index >= vka_param(VKA_TASKS)) return;
    vka_seek(vka_outer(index));
    vka_load(VKA_ORIGIN, 0u, 0u);
    settle(index * vka_ledger_copies() * VKA_LEDGER_WORDS);
}
