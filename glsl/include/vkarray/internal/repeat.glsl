// Reduces any number of copies of one element, none included, by doubling its state.

vka_export void vka_repeat() {
    vka_begin();
    uint index = vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex;
    if (index >= vka_param(VKA_TASKS)) return;
    uvec2 count = uvec2(vka_param(VKA_STEPS), vka_param(VKA_RUN));
    State state = start();
    if (count != uvec2(0)) {
        vka_seek(vka_outer(index));
        vka_load(VKA_ORIGIN, 0u, 0u);
        State power = start();
        VkaBlock block;
        VKA_TRY {
            block = vka_open_block(power);
            vka_add(block, 0u, true);
        } VKA_UNTIL(vka_suits(power, block))
        vka_close_block(power, block, 1u);
        for (; count != uvec2(0); count = vka_shr64(count, 1u)) {
            if ((count.x & 1u) != 0u) merge(state, power);
            State same = power;
            merge(power, same);
        }
    }
    vka_deliver(state, 0u, index);
}
