#version 450
// Ranks with subgroups: one takes a part of the chunk, and a ballot for each bit finds the lanes with equal digits.
// It counts its lanes itself, so it may have any size and gaps. SPIR-V does not promise that lanes which part at a branch
// meet again before the next ballot, so all lanes take the same path: one with no key works on a spare entry, and adds zeros.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
const uint PARTS = 4;
#include "chunks.glsl"

uint lanes_in(const uvec4 ballot) {
    ivec4 lanes = bitCount(ballot);
    return lanes.x + lanes.y + lanes.z + lanes.w;
}

void rank(const uint len) {
    uvec4 present = subgroupBallot(true);
    uint lanes = lanes_in(present), lane = lanes_in(present & gl_SubgroupLtMask);
    for (uint part = gl_SubgroupID; part < PARTS; part += gl_NumSubgroups) {
        uint end = min((part + 1u) * PART, len);
        for (uint first = part * PART; first < end; first += lanes) {
            bool has_key = first + lane < end;
            uint own = mix(CHUNK + gl_LocalInvocationIndex, first + lane, has_key), digit = entries[own] % DIGITS;
            uvec4 peers = subgroupBallot(has_key);
            [[unroll]] for (uint bit = 0u; bit < 8u; bit++) {
                uint is_set = digit >> bit & 1u;
                peers &= subgroupBallot(is_set != 0u) ^ (is_set - 1u);
            }
            // The first of the peers counts for all. The others spread over the counters, so that they do not queue for one.
            uint before = lanes_in(peers & gl_SubgroupLtMask);
            bool leads = all(bvec2(has_key, before == 0u));
            uint earlier = atomicAdd(counts[part * DIGITS + mix(lane, digit, leads)], mix(0u, lanes_in(peers), leads));
            // lavapipe would take a subgroup's barrier for the workgroup's.
            subgroupMemoryBarrierShared();
            earlier = subgroupShuffle(earlier, mix(gl_SubgroupInvocationID, subgroupBallotFindLSB(peers), has_key));
            entries[own] = digit | (earlier + before) << RANK_SHIFT;
        }
    }
}
