// The macros with which a linked kernel names its operands, and the typed functions that reach them.
// src/link/names.rs finds the declarations in the SPIR-V, by the names of their types and variables.
//
// The including file defines VKA_WHERE as the parameters that say which element is meant, and the
// macros VKA_READ_FROM, VKA_WRITE_TO, VKA_ADD_TO and VKA_RAISE, which use them.

// Globals are initialised in the order of the source, so these number the declarations. Drivers fold them.
uint vka_slots_declared = 0u, vka_words_declared = 0u;

#define VKA_SLOT(role, type, name) Vka##role##_##type name = Vka##role##_##type(vka_slots_declared++)
#define VKA_INPUT(type, name) VKA_SLOT(Input, type, name)
#define VKA_OUTPUT(type, name) VKA_SLOT(Output, type, name)
#define VKA_UPDATED(type, name) VKA_SLOT(Updated, type, name)
#define VKA_ATOMIC(name) VKA_SLOT(Atomic, uint, name)
#define VKA_PARAMETER(type, name) type vka_declared_##name = vka_next_##type(), name = vka_declared_##name

// A number that the launcher has to know is the length of an array that nothing uses. Unlike a
// `const`, that stays in the SPIR-V, and it may depend on specialization constants.
#define VKA_SETTING(name, value) bool vka_setting_##name[value]

#define VKA_READABLE(Slot, Type, decoded)                   \
    Type vka_at(const Slot from, VKA_WHERE) {               \
        Bits bits = VKA_READ_FROM(from.slot);               \
        return decoded;                                     \
    }

#define VKA_WRITABLE(Slot, Type, encoded) \
    void vka_set(const Slot to, VKA_WHERE, const Type value) { VKA_WRITE_TO(to.slot, encoded); }

#define VKA_SLOTS_OF(name, Type, decoded, encoded) \
    struct VkaInput_##name { uint slot; };         \
    struct VkaOutput_##name { uint slot; };        \
    struct VkaUpdated_##name { uint slot; };       \
    VKA_READABLE(VkaInput_##name, Type, decoded)   \
    VKA_READABLE(VkaUpdated_##name, Type, decoded) \
    VKA_WRITABLE(VkaOutput_##name, Type, encoded)  \
    VKA_WRITABLE(VkaUpdated_##name, Type, encoded)

VKA_SLOTS_OF(float, float, uintBitsToFloat(bits.x), Bits(floatBitsToUint(value), 0))
VKA_SLOTS_OF(double, double, packDouble2x32(bits), unpackDouble2x32(value))
VKA_SLOTS_OF(int, int, int(bits.x), Bits(value, 0))
VKA_SLOTS_OF(uint, uint, bits.x, Bits(value, 0))
VKA_SLOTS_OF(bool, bool, bits.x != 0u, Bits(value, 0))
VKA_SLOTS_OF(int64, Bits, bits, value)
VKA_SLOTS_OF(uint64, Bits, bits, value)

struct VkaAtomic_uint { uint slot; };
VKA_READABLE(VkaAtomic_uint, uint, bits.x)
uint vka_add_to(const VkaAtomic_uint to, VKA_WHERE, const uint value) { return VKA_ADD_TO(to.slot, value); }
uint vka_raise(const VkaAtomic_uint to, VKA_WHERE, const uint value) { return VKA_RAISE(to.slot, value); }

uint vka_next_uint() { return vka_param(VKA_FIRST_PARAMETER + vka_words_declared++); }
int vka_next_int() { return int(vka_next_uint()); }
bool vka_next_bool() { return vka_next_uint() != 0u; }
float vka_next_float() { return uintBitsToFloat(vka_next_uint()); }
double vka_next_double() { return packDouble2x32(uvec2(vka_next_uint(), vka_next_uint())); }

#define VKA_VECTORS_OF(type, vector)                                                              \
    vector##2 vka_next_##vector##2() { return vector##2(vka_next_##type(), vka_next_##type()); }  \
    vector##3 vka_next_##vector##3() { return vector##3(vka_next_##vector##2(), vka_next_##type()); } \
    vector##4 vka_next_##vector##4() { return vector##4(vka_next_##vector##3(), vka_next_##type()); }

VKA_VECTORS_OF(float, vec)
VKA_VECTORS_OF(int, ivec)
VKA_VECTORS_OF(uint, uvec)
