// The placeholders through which a slot of a linked kernel reaches its output.

// An element as it is stored, and that in the slot's dtype.
void vka_put(const VkaPlace outer, const VkaPlace line, const Bits bits) {}
Bits vka_get(const VkaPlace outer, const VkaPlace line) { return Bits(0); }
Bits vka_decode(const Bits stored) { return stored; }

// Atomics, which give the word as it was.
uint vka_add_at(const VkaPlace outer, const VkaPlace line, const uint value) { return 0u; }
uint vka_max_at(const VkaPlace outer, const VkaPlace line, const uint value) { return 0u; }
