// What the walks of a grouped reduction share. A unit is a line, and a step is a quad of it. Each line has an
// output for each group, and those follow one another.

// Which input has the keys, as u64.
layout(constant_id = 126) const uint VKA_KEY_INPUT = 0;

// The groups of this dispatch, the key of the first, and the elements of a line.
uint vka_groups, vka_first_key, vka_line_length;

uint vka_group_count() { return vka_param(VKA_ARGUMENT + 1u + VKA_ARGUMENTS); }

VkaTask vka_open_groups() {
    vka_begin();
    vka_groups = vka_group_count();
    vka_first_key = vka_param(VKA_ARGUMENT + 2u + VKA_ARGUMENTS);
    vka_line_length = vka_param(VKA_COLUMNS);
    VkaTask task = vka_task(vka_tasks(), vka_first_round());
    vka_seek(vka_outer(task.unit));
    return task;
}

void vka_load_quad(const uint quad) { vka_load(VKA_ORIGIN, 4u * quad, vka_line_length - 1u); }

// The group of an element of the loaded quad, or `vka_groups` if it is in none.
uint vka_group_at(const uint quad, const uint lane) {
    Bits key = vka_later_element(VKA_KEY_INPUT, lane);
    bool is_key = all(bvec2(key.y == 0u, lane < vka_lanes(4u * quad, vka_line_length)));
    return is_key ? min(key.x - vka_first_key, vka_groups) : vka_groups;
}
