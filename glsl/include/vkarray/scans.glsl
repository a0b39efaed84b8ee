// Every way of walking a scan. Include it after <vkarray/skeletons.glsl>.
//
// A scan adds elements in their order, and in `merge`, `other` holds the later ones. So neither needs to
// commute. Each result is `finish` of the state up to its element, or of `start()` before the first.
//
// If `merge` is exact, and a state is no more than its result, define VKA_RESTORES and
//
//   State restore(const Bits result);
//
// A GPU can then scan a long line in one pass.
#include <vkarray/internal/scan.glsl>
#include <vkarray/internal/scan_along.glsl>
#include <vkarray/internal/scan_across.glsl>
#include <vkarray/internal/scan_streams.glsl>
#ifdef VKA_RESTORES
#include <vkarray/internal/scan_one_pass.glsl>
#endif
