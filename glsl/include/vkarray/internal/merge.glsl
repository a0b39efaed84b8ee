// Merges the states that other dispatches left in scratch: a unit is one output, a step one slot.

vka_export void vka_merge() {
    vka_begin();
    uint outputs = vka_param(VKA_OUTPUTS), first = vka_first_round();
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        State state = start();
        for (uint slot = task.begin; slot < task.end; slot += VKA_TEAM) {
            merge(state, vka_states[slot * outputs + task.unit]);
        }
        vka_gather(state);
        if (task.leads) vka_deliver(state, 0u, task.unit);
    }
}
