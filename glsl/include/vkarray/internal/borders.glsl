// Brings an index that lies beyond an end of its axis back inside.

// The borders, numbered as in src/layout/padding.rs.
const uint VKA_CONSTANT = 0, VKA_EDGE = 1, VKA_REFLECT = 2, VKA_SYMMETRIC = 3, VKA_WRAP = 4;

// The index whose element lies at `at`, on an axis of 1 to 2^30 elements. A constant border gives the nearest index. Under one
// that repeats, `at` must be at most a period before the axis, and less than a period after its start.
int vka_folded(const uint border, const int at, const int extent) {
    int last = extent - 1;
    if (border == VKA_WRAP) return at + (extent & at >> 31) - (extent & (last - at) >> 31);
    if (border == VKA_REFLECT) return min(abs(at), max(2 * last - abs(at), 0));
    if (border == VKA_SYMMETRIC) return min(max(at, ~at), last + extent - max(at, ~at));
    return clamp(at, 0, last);
}
