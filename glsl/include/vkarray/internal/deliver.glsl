// Where a team's total goes: finished into the output, or into scratch for a later merge.

layout(constant_id = 111) const bool VKA_FINISHES = true;
// Results per output, such as 2 for a mean with a variance.
layout(constant_id = 112) const uint VKA_RESULTS = 1;

// The states in scratch: slot after slot, each with one state for each output.
layout(binding = 0, std430) buffer VkaStates { State vka_states[]; };

// A placeholder, which becomes `vka_keep_state` where scratch is bound.
void vka_keep(const State state, const uint part, const uint index) {}

vka_export void vka_keep_state(const State state, const uint part, const uint index) {
    vka_states[vka_param(VKA_FIRST_STATE) + part * vka_param(VKA_OUTPUTS) + index] = state;
}

// The first state of the output at `index`, which is all ones for a lane past the last column.
State vka_start(const uint index) { return start(); }

void vka_deliver(const State state, const uint part, const uint index) {
    if (VKA_FINISHES) {
        [[unroll]] for (uint result = 0u; result < VKA_RESULTS; result++) {
            Bits bits = vka_encode(finish(state, result));
            vka_store(vka_outer(index), result, 0u, 1u, uvec4(bits.x), uvec4(bits.y));
        }
    } else {
        vka_keep(state, part, index);
    }
}

void vka_deliver_quad(const State states[4], const uint part, const uvec2 at, const uint columns) {
    uint lanes = vka_lanes(at.y, columns);
    if (VKA_FINISHES) {
        [[unroll]] for (uint result = 0u; result < VKA_RESULTS; result++) {
            // Mesa unrolls nothing around a `finish` that has a loop, and would keep an array that `lane` indexes in memory.
            State waiting[4] = states;
            uvec4 low = uvec4(0), high = uvec4(0);
            VKA_EACH_LANE {
                Bits bits = vka_encode(finish(waiting[0], result));
                waiting = State[](waiting[1], waiting[2], waiting[3], waiting[0]);
                low = uvec4(low.yzw, bits.x);
                high = uvec4(high.yzw, bits.y);
            }
            vka_store(vka_outer(at.x), result, at.y, lanes, low, high);
        }
    } else {
        VKA_EACH_LANE if (lane < lanes) vka_keep(states[lane], part, at.x * columns + at.y + lane);
    }
}
