// The ledger of weighted elements. After the flags come the sums of w, of w x and of w x^2, with one, two and three
// times the words and the point of a plain sum. The same three follow for the negative terms.

// The first flags are as in a plain ledger, and are about the products w x.
const uint BAD_WEIGHTS = 0;
const uint WEIGHTS = POSITIVE, PRODUCTS = WEIGHTS + WORDS, WEIGHTED_SQUARES = PRODUCTS + 2u * WORDS;
#ifdef PAIRED
// That of a pair has w x y in place of w x^2, and then w y.
const uint SECOND_PRODUCTS = WEIGHTED_SQUARES + 3u * WORDS, SIDE = 8u * WORDS;
#else
const uint SIDE = 6u * WORDS;
#endif
