// Merges the states that other dispatches left in scratch: a unit is one output, a step one slot.

vka_export void vka_merge() {
    vka_begin();
    uint outputs = vka_param(VKA_OUTPUTS), first = vka_first_round();
    for (uint round = 0u; round < vka_param(VKA_REPEAT); round++) {
        VkaTask task = vka_task(first + round);
        State state = start();
        for (uint slot = task.begin; slot < task.end; slot += VKA_TEAM) {
            merge(state, vka_states[slot * outputs + task.unit]);
        }
        vka_gather(state);
        if (task.leads) vka_deliver(state, 0u, task.unit);
    }
}
