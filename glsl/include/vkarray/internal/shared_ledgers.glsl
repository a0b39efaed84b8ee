// Lets a workgroup keep ledgers of its own in shared memory, and add them to those in scratch at its end. A GPU's invocations then
// do not queue for the same few words of its memory.
//
// Include this after <vkarray/ledger.glsl>, and change a ledger only through `vka_add_to_word` and `vka_raise_flag`. A whole
// ledger is added to another as one long integer, so no number in it may fill its words, and a flag may end up above 1.
#define VKA_SHARED_LEDGERS

// The words of shared memory for ledgers, or 1 if there are none.
layout(constant_id = 136) const uint VKA_SHARED_WORDS = 1;
const uint VKA_SHARED_OUTPUTS = VKA_SHARED_WORDS > 1u ? VKA_SHARED_WORDS / VKA_LEDGER_WORDS : 0u;

shared uint vka_shared_ledgers[VKA_SHARED_WORDS];

// The bit that tells the index of a word in shared memory from that of one in scratch.
const uint VKA_IN_SHARED = 1u << 31;

// Placeholders, which become the two functions after them in a kernel that has shared ledgers. Any other kernel then declares no
// memory for them, as its tree may fill all that the device has.
uint vka_add_to_shared(const uint at, const uint value) { return 0u; }
void vka_raise_shared(const uint at) {}
vka_export uint vka_add_to_shared_word(const uint at, const uint value) { return atomicAdd(vka_shared_ledgers[at], value); }
vka_export void vka_raise_shared_flag(const uint at) { atomicOr(vka_shared_ledgers[at], 1u); }

// Adds `value` to a word of a ledger, and gives what that held before.
uint vka_add_to_word(const uint at, const uint value) {
    bool is_shared = VKA_SHARED_WORDS > 1u && at >= VKA_IN_SHARED;
    uint before;
    if (is_shared) before = vka_add_to_shared(at - VKA_IN_SHARED, value);
    if (!is_shared) before = atomicAdd(vka_ledgers[at], value);
    return before;
}

void vka_raise_flag(const uint at) {
    bool is_shared = VKA_SHARED_WORDS > 1u && at >= VKA_IN_SHARED;
    if (is_shared) vka_raise_shared(at - VKA_IN_SHARED);
    if (!is_shared) atomicOr(vka_ledgers[at], 1u);
}
