// Reductions over ranges of a line. src/launch/reduce/ranges/mod.rs is the other side, and has the layout of the scratch.
//
// The line's axis is there twice: as the columns, and as the last outer axis. Seeking to a range's first element on that outer axis makes the
// range look like a whole line.
//
// A short range is one task. The long ones are laid end to end, and a task is a window of those places. A window finishes the ranges that lie inside it. For
// the two that it may cut, it leaves a state: its head for one that began earlier, and its tail for one that goes on.

// The scratch, as pairs of words.
layout(binding = 0, std430) buffer VkaRanges { uvec2 vka_pairs[]; };

// The parameters that follow the accumulator's.
const uint VKA_RANGES_AT = 0, VKA_FIRST_TASK = 1, VKA_SHORTEST_LONG = 2, VKA_WINDOW_BITS = 3, VKA_WINDOWS = 4, VKA_LEVELS = 5;
// The children of a node in the tree over the heads.
const uint VKA_CHILDREN = 32;

uint vka_range_param(const uint index) { return vka_param(VKA_ARGUMENT + 1u + VKA_ARGUMENTS + index); }

// An output's range, as its first column and its length.
uvec2 vka_range(const uint index) { return vka_pairs[vka_range_param(VKA_RANGES_AT) + index]; }

// The place after an output's range, among those of the long ones. A short range takes none.
Bits vka_place_after(const uint index) { return vka_range(vka_param(VKA_OUTPUTS) + index); }

Bits vka_place_before(const uint index) { return index == 0u ? Bits(0) : vka_place_after(max(index, 1u) - 1u); }

// The state of `length` elements of an output's line, from the column `first` on. A team's first member gets it.
State vka_reduce_range(const uint index, const uint first, const uint length) {
    const uint LAST = VKA_OUTER_RANK - 1u;
    VkaPlace place = vka_outer(index);
    if (LAST < 4u) place.near[LAST % 4u] = first;
    if (LAST >= 4u) place.far[LAST % 4u] = first;
    vka_seek(place);
    State state = vka_start(index);
    vka_add_run(state, VkaTask(index, 0u, vka_member(), (length + 3u) / 4u, false), false, vka_divisor(VKA_QUADS), length);
    vka_gather(state);
    return state;
}

#ifdef VKA_LEDGER_GLSL
void vka_deliver_range(const State state, const uint index) { vka_deliver(state, 0u, index); }
void vka_deliver_piece(const State state, const uint index, const uint slot) { vka_deliver(state, 0u, index); }
#else
// If the line is cut into tiles, the first states in scratch are the outputs' totals so far.
void vka_deliver_range(const State state, const uint index) {
    if (VKA_FINISHES) {
        vka_deliver(state, 0u, index);
    } else {
        State total = vka_states[index];
        merge(total, state);
        vka_states[index] = total;
    }
}

void vka_deliver_piece(const State state, const uint index, const uint slot) { vka_states[vka_param(VKA_FIRST_STATE) + slot] = state; }
#endif

// Reduces each short range. A long one gets the result of no elements for now, and sets the pair before the ranges.
vka_export void vka_short_ranges() {
    vka_begin();
    uint first = vka_first_round(), first_task = vka_range_param(VKA_FIRST_TASK);
    uint ranges = vka_range_param(VKA_RANGES_AT), shortest_long = vka_range_param(VKA_SHORTEST_LONG);
    VkaTasks tasks = vka_tasks();
    bool has_long = false;
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uint index = first_task + task.unit;
        uvec2 range = vka_pairs[ranges + index];
        bool is_long = range.y >= shortest_long;
        has_long = any(bvec2(has_long, is_long));
        State state = vka_reduce_range(index, range.x, any(bvec2(is_long, task.end == 0u)) ? 0u : range.y);
        if (task.leads) vka_deliver_range(state, index);
    }
    if (has_long) vka_pairs[ranges - 1u] = uvec2(1, 0);
}

// The first output from `from` on whose range ends after `place`, or the number of outputs.
uint vka_range_past(const Bits place, uint from) {
    uint end = vka_param(VKA_OUTPUTS);
    // The very next one is likely to be it.
    uint middle = from;
    while (from < end) {
        bool is_past = vka_less64(place, vka_place_after(middle));
        end = is_past ? middle : end;
        from = is_past ? from : middle + 1u;
        middle = (from + end) / 2u;
    }
    return from;
}

// Reduces each window. A team is a single invocation or the whole workgroup, so all that meet at a barrier take the same ranges.
vka_export void vka_long_ranges() {
    vka_begin();
    VkaTask task = vka_task(vka_tasks(), vka_first_round());
    uint window = vka_range_param(VKA_FIRST_TASK) + task.unit, bits = vka_range_param(VKA_WINDOW_BITS);
    uint outputs = vka_param(VKA_OUTPUTS), head = vka_range_param(VKA_WINDOWS) + window;
    Bits begin = vka_shl64(Bits(window, 0), bits), end = vka_add64(begin, Bits(1u << bits, 0));
#ifndef VKA_LEDGER_GLSL
    if (task.leads) vka_deliver_piece(start(), 0u, head);
#endif
    uint index = task.end == 0u ? outputs : vka_range_past(begin, 0u);
    Bits before = vka_place_before(index);
    while (index < outputs && vka_less64(before, end)) {
        uvec2 range = vka_range(index);
        bool began_earlier = vka_less64(before, begin);
        uint skipped = began_earlier ? min(begin.x - before.x, range.y) : 0u, stop = min(end.x - before.x, range.y);
        State state = vka_reduce_range(index, range.x + skipped, stop - skipped);
        bool is_whole = !began_earlier && stop == range.y;
        if (task.leads && is_whole) vka_deliver_range(state, index);
        if (task.leads && !is_whole) vka_deliver_piece(state, index, began_earlier ? head : window);
        before = vka_place_after(index);
        index = vka_range_past(before, index + 1u);
    }
}

#ifndef VKA_LEDGER_GLSL
// Makes one level of the tree over the heads, from the VKA_STEPS states before it. A node means something only if all its heads are of one range.
vka_export void vka_merge_heads() {
    uint node = vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex;
    if (node >= vka_param(VKA_TASKS)) return;
    uint children = vka_param(VKA_FIRST_STATE), count = vka_param(VKA_STEPS);
    State state = start();
    for (uint child = node * VKA_CHILDREN; child < min((node + 1u) * VKA_CHILDREN, count); child++) merge(state, vka_states[children + child]);
    vka_states[children + count + node] = state;
}

// Finishes each range that the windows have cut, from its first window's tail and the heads of the others.
vka_export void vka_join_windows() {
    vka_begin();
    uint index = vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex;
    if (index >= vka_param(VKA_TASKS)) return;
    uint length = vka_range(index).y, bits = vka_range_param(VKA_WINDOW_BITS), count = vka_range_param(VKA_WINDOWS);
    Bits before = vka_place_before(index), first = vka_shr64(before, bits);
    uint later = ((before.x & ((1u << bits) - 1u)) + max(length, 1u) - 1u) >> bits;
    // Only ranges that pass their bound lie past the last window. Their outputs must still be written.
    bool is_lost = !vka_less64(first, Bits(count, 0));
    if (length < vka_range_param(VKA_SHORTEST_LONG) || (later == 0u && !is_lost)) return;

    uint at = vka_param(VKA_FIRST_STATE), levels = vka_range_param(VKA_LEVELS);
    State state = start();
    if (!is_lost) state = vka_states[at + first.x];
    at += count;
    uint from = is_lost ? count : first.x + 1u, to = min(from + later, count);
    while (from < to) {
        bool takes_first = levels == 0u || from % VKA_CHILDREN != 0u;
        if (takes_first || to % VKA_CHILDREN != 0u) {
            merge(state, vka_states[at + (takes_first ? from++ : --to)]);
        } else {
            at += count;
            count = (count + VKA_CHILDREN - 1u) / VKA_CHILDREN;
            from /= VKA_CHILDREN;
            to /= VKA_CHILDREN;
            levels--;
        }
    }
    vka_deliver_range(state, index);
}
#endif
