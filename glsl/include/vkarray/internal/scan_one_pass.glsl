// Scans a long line in one pass. A workgroup takes one part, publishes its total, and looks back over the
// parts before it until it meets one that has published its prefix. It never waits long for another
// workgroup, which may not be running: it finds that part's total itself.
//
// This is "Decoupled Fallback", by Smith, Levien and Owens (2025).

// The messages between workgroups, which start as zeros. The first word counts the workgroups that have started. From
// the fifth on, each task has four words.
layout(binding = 0, std430) buffer VkaMessages { uint vka_messages[]; };

// The kinds of message. Each word holds a kind above 16 bits of a result, so a reader need not see a task's four words
// written in any order.
const uint VKA_UNPUBLISHED = 0, VKA_PART_TOTAL = 1, VKA_PART_PREFIX = 2;
// How often a workgroup asks for a message before it finds that part's total itself. A test sets this to 0.
layout(constant_id = 135) const uint VKA_POLLS = 4;

shared uint vka_announced;

// Gives every invocation of the workgroup the `value` of the first.
uint vka_agree(const uint value) {
    if (vka_local() == 0u) vka_announced = value;
    barrier();
    uint agreed = vka_announced;
    barrier();
    return agreed;
}

uint vka_first_message(const uint part, const uint line) { return 4u + 4u * vka_slot(part, line); }

void vka_publish(const uint at, const State state, const uint kind) {
    uvec4 words = finish(state, 0u).xxyy >> uvec4(0, 16, 0, 16) & 0xffffu | kind << 16;
    VKA_EACH_LANE atomicExchange(vka_messages[at + lane], words[lane]);
}

// Reads the message at `at` into `state`, and gives its kind. While its four words differ in kind, it counts as
// unpublished.
uint vka_poll(const uint at, out State state) {
    uvec4 words;
    VKA_EACH_LANE words[lane] = atomicOr(vka_messages[at + lane], 0u);
    state = restore(words.xz & 0xffffu | words.yw << 16);
    uvec4 kinds = words >> 16;
    return kinds == kinds.xxxx ? kinds.x : VKA_UNPUBLISHED;
}

// Takes in what the parts below `back` have published, as far as one that is late. Gives how many are left.
uint vka_look_back(inout State before, const uint back, const uint line) {
    uint left = back;
    for (uint misses = 0u; left > 0u && misses < VKA_POLLS;) {
        State earlier;
        uint kind = vka_poll(vka_first_message(left - 1u, line), earlier);
        misses = kind == VKA_UNPUBLISHED ? misses + 1u : 0u;
        if (kind != VKA_UNPUBLISHED) {
            merge(earlier, before);
            before = earlier;
            left = kind == VKA_PART_PREFIX ? 0u : left - 1u;
        }
    }
    return left;
}

vka_export void vka_scan_in_one_pass() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), ticket = 0u;
    bool leads = vka_local() == 0u;
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    // Parts are taken in the order in which workgroups start, so those that are late are few.
    if (leads) ticket = atomicAdd(vka_messages[0], 1u);
    VkaTask task = vka_task(tasks, vka_agree(ticket));
    VkaPlace place = vka_outer(task.unit);
    vka_seek(place);
    uint first = vka_first_quad(task), own = vka_first_message(task.part, task.unit);

    State total = start(), before = start();
    State within = vka_advance(total, vka_block_total(first, task.end, quads, columns));
    if (leads) vka_publish(own, total, VKA_PART_TOTAL);
    for (uint back = task.part; back > 0u;) {
        if (leads) back = vka_look_back(before, back, task.unit);
        back = vka_agree(back);
        if (back > 0u) {
            back--;
            State late = start();
            uint its_first = first - (task.part - back) * tasks.run;
            vka_advance(late, vka_block_total(its_first, (back + 1u) * tasks.run, quads, columns));
            merge(late, before);
            before = late;
        }
    }
    if (leads) {
        vka_offered[0] = before;
        merge(before, total);
        vka_publish(own, before, VKA_PART_PREFIX);
    }
    barrier();
    State state = vka_offered[0];
    merge(state, within);
    if (first < task.end) vka_scan_block(state, place, first, task.end, quads, columns, true);
}
