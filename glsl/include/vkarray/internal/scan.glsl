// What the skeletons of scans share. A line that one team cannot take is scanned in parts, by three
// dispatches: the total of each part, the scan of those totals, and the scan of each part from there.
//
// Scratch has a state for each line in each slot. Slot 0 carries a line from one tile to the next, and
// the parts have the slots from 1 on.

layout(constant_id = 123) const bool VKA_EXCLUSIVE = false;

// What a dispatch does with a task, as in src/launch/scan/record.rs.
const uint VKA_SCANS_ALONE = 0, VKA_SCANS_WITH_CARRY = 1, VKA_FINDS_TOTALS = 2, VKA_SCANS_FROM_TOTALS = 3;
layout(constant_id = 124) const uint VKA_STAGE = VKA_SCANS_ALONE;
const bool VKA_STORES = VKA_STAGE != VKA_FINDS_TOTALS;

uint vka_slot(const uint slot, const uint line) { return slot * vka_param(VKA_OUTPUTS) + line; }

// Whether an earlier tile has left a carry.
bool vka_resumes() { return vka_param(VKA_FIRST_STATE) != 0u; }

State vka_state_before(const uint part, const uint line) {
    State state = start();
    if (VKA_STAGE == VKA_SCANS_FROM_TOTALS) state = vka_states[vka_slot(1u + part, line)];
    if (VKA_STAGE == VKA_SCANS_WITH_CARRY) {
        if (vka_resumes()) state = vka_states[vka_slot(0u, line)];
    }
    return state;
}

void vka_leave_state(const State state, const uint part, const uint line) {
    if (VKA_STAGE == VKA_FINDS_TOTALS) vka_states[vka_slot(1u + part, line)] = state;
    if (VKA_STAGE == VKA_SCANS_WITH_CARRY) vka_states[vka_slot(0u, line)] = state;
}

// The result after the first `count` elements of an open block, in the output's dtype.
Bits vka_prefix(const State state, const Block block, const uint count) {
    State closed = state;
    if (count > 0u) close_block(closed, block, count);
    return vka_encode(finish(closed, 0u));
}

// Adds the lane's element to a block that has `count`, and gives its result.
Bits vka_scan_element(const State state, inout Block block, const uint count, const uint lane, const bool valid) {
    Bits result = Bits(0);
    if (VKA_EXCLUSIVE) result = vka_prefix(state, block, count);
    add(block, lane, valid);
    if (!VKA_EXCLUSIVE) result = vka_prefix(state, block, count + 1u);
    return result;
}

// Takes `state` past the `own` states of all the team's members, and gives what it was before this one's.
State vka_advance(inout State state, const State own) {
    State before = state;
    if (VKA_TEAM == 1u) merge(state, own);
    if (VKA_TEAM > 1u) {
        uint local = vka_local(), member = vka_member();
        State through = own;
        for (uint reach = 1u; reach < VKA_TEAM; reach *= 2u) {
            vka_offered[local] = through;
            barrier();
            if (member >= reach) {
                State earlier = vka_offered[local - reach];
                merge(earlier, through);
                through = earlier;
            }
            barrier();
        }
        vka_offered[local] = through;
        barrier();
        if (member > 0u) merge(before, vka_offered[local - 1u]);
        merge(state, vka_offered[local - member + VKA_TEAM - 1u]);
        barrier();
    }
    return before;
}

// Replaces the total of each part by the state before it. A unit is a line, and a step is a part.
// If it has an output, that gets the line's total.
vka_export void vka_scan_totals() {
    vka_begin();
    VkaTasks tasks = vka_tasks();
    VkaTask task = vka_task(tasks, vka_first_round());
    State state = start();
    if (vka_resumes()) state = vka_states[vka_slot(0u, task.unit)];
    for (uint first = 0u; first < tasks.steps; first += VKA_TEAM) {
        uint part = first + vka_member(), at = vka_slot(1u + part, task.unit);
        State own = start();
        if (part < task.end) own = vka_states[at];
        State before = vka_advance(state, own);
        if (part < task.end) vka_states[at] = before;
    }
    if (task.leads) {
        vka_states[vka_slot(0u, task.unit)] = state;
        if (VKA_FINISHES) vka_deliver(state, 0u, task.unit);
    }
}
