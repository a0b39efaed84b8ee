#version 450
// Compaction: the first input is a mask, and the second has the values. Its parts are counted as those of
// any scan are. Then each kept value is stored at the count before it, and each dropped one stores a zero,
// from the end of the output backwards.
//
// A dispatch stores into one piece of the output. Its arguments are the piece's first place (two words),
// its length, and the output's last place (two words).
#include <vkarray/accumulator.glsl>
#define VKA_BLOCKS

struct State {
    uvec2 kept;
    uvec2 dropped;
};

#define Block uint

State start() { return State(uvec2(0), uvec2(0)); }

Block open_block(const State state) { return 0u; }

void add(inout Block kept, const uint lane, const bool valid) {
    kept += uint(all(bvec2(valid, vka_element(lane).x != 0u)));
}

void merge(inout State state, const State other) {
    state = State(vka_add64(state.kept, other.kept), vka_add64(state.dropped, other.dropped));
}

void close_block(inout State state, const Block kept, const uint count) {
    merge(state, State(uvec2(kept, 0), uvec2(count - kept, 0)));
}

Bits finish(const State state, const uint result) { return state.kept; }

#include <vkarray/skeletons.glsl>
#include <vkarray/internal/scan.glsl>
#include <vkarray/internal/scan_along.glsl>

// A task moves its cursors by far less than this.
const uint MARGIN = 1u << 29;

// Where `place` lies in the piece. One that is far outside becomes one that stays outside.
uint in_piece(const uvec2 place) {
    uvec2 raised = vka_add64(vka_sub64(place, uvec2(vka_argument_at(0u), vka_argument_at(1u))), uvec2(MARGIN, 0));
    return raised.y == 0u && raised.x < 6u * MARGIN ? raised.x - MARGIN : 5u * MARGIN;
}

// The cursors are where the next kept value goes, and the next zero.
void place_block(inout uvec2 cursors, const uint first, const uint end, const VkaDivisor quads,
                 const uint columns, const uint room) {
    [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
        bool inside = i == 0u || first + i < end;
        uvec2 at = vka_locate(inside ? first + i : first, quads, VKA_LINE_RANK);
        uint lanes = inside ? vka_lanes(at.y, columns) : 0u;
        vka_load(vka_line(at.x), at.y, columns - 1u);
        VKA_EACH_LANE {
            bool keeps = vka_element(lane).x != 0u;
            uint place = keeps ? cursors.x : cursors.y;
            Bits value = vka_encode(vka_element_of(1u, lane)) & (0u - uint(keeps));
            if (all(bvec2(lane < lanes, place < room))) vka_store(VKA_ORIGIN, 0u, place, 1u, value.xxxx, value.yyyy);
            cursors += uvec2(keeps, 0u - uint(!keeps)) * uint(lane < lanes);
        }
    }
}

vka_export void vka_compact() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), room = vka_argument_at(2u);
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    VkaTask task = vka_task(tasks, vka_first_round());
    vka_seek(VKA_ORIGIN);
    State earlier = vka_state_before(task.part, 0u), state = start();
    uvec2 last_place = uvec2(vka_argument_at(3u), vka_argument_at(4u));
    uvec2 cursors = uvec2(in_piece(earlier.kept), in_piece(vka_sub64(last_place, earlier.dropped)));
    // A task that cannot reach this piece reads nothing.
    uint reach = 4u * tasks.run;
    if (cursors.x + reach >= room + reach && cursors.y >= room + reach) task.end = 0u;

    uint end = vka_last_quad(tasks, task);
    for (uint first = vka_first_quad(task); first < end; first += VKA_TEAM * VKA_BLOCK) {
        if (VKA_TEAM == 1u) place_block(cursors, first, task.end, quads, columns, room);
        if (VKA_TEAM > 1u) {
            State before = vka_advance(state, vka_block_total(first, task.end, quads, columns));
            uvec2 own = cursors + uvec2(before.kept.x, 0u - before.dropped.x);
            if (first < task.end) place_block(own, first, task.end, quads, columns, room);
        }
    }
}
