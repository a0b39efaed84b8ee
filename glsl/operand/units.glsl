// The pairs and quads of words that memory is moved in.

#ifdef AS_DOUBLES
// lavapipe moves one component of one invocation at a time, so doubles halve its work. Nothing is
// computed with them, and it keeps their bits.
#define StoredPair double
#define StoredQuad dvec2
uvec2 words_of(const double pair) { return unpackDouble2x32(pair); }
double stored(const uvec2 pair) { return packDouble2x32(pair); }
uvec4 words_of(const dvec2 quad) { return uvec4(words_of(quad.x), words_of(quad.y)); }
dvec2 stored(const uvec4 quad) { return dvec2(stored(quad.xy), stored(quad.zw)); }
#else
#define StoredPair uvec2
#define StoredQuad uvec4
#define words_of(unit) (unit)
#define stored(unit) (unit)
#endif
