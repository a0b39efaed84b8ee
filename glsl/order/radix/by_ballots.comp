#version 450
// Ranks with subgroups: one takes a part of the chunk, and a ballot for each bit finds the lanes with equal digits.
// It counts its lanes itself, so it may have any size and gaps.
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
            uint digit = has_key ? entries[first + lane] : 0u;
            uvec4 peers = subgroupBallot(has_key);
            [[unroll]] for (uint bit = 0u; bit < 8u; bit++) {
                uint is_set = digit >> bit & 1u;
                peers &= subgroupBallot(is_set != 0u) ^ (is_set - 1u);
            }
            // The first of them counts for all. lavapipe would take a subgroup's barrier for the workgroup's.
            uint earlier = 0u, before = lanes_in(peers & gl_SubgroupLtMask);
            if (has_key && before == 0u) earlier = atomicAdd(counts[part * DIGITS + digit], lanes_in(peers));
            subgroupMemoryBarrierShared();
            earlier = subgroupShuffle(earlier, has_key ? subgroupBallotFindLSB(peers) : gl_SubgroupInvocationID);
            if (has_key) entries[first + lane] = digit | (earlier + before) << RANK_SHIFT;
        }
    }
}
