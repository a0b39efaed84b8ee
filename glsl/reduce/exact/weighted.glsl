// The ledger of weighted elements. After the flags come the sums of w, of w x and of w x^2, with one, two and three
// times the words and the point of a plain sum. The same three follow for the negative terms.

// The first flags are as in a plain ledger, and are about the products w x.
const uint BAD_WEIGHTS = 0;
const uint WEIGHTS = POSITIVE, PRODUCTS = WEIGHTS + WORDS, WEIGHTED_SQUARES = PRODUCTS + 2u * WORDS;
#ifdef PAIRED
// The ledger of pairs (x, y) has the sum of w x y in place of that of w x^2, and then the sum of w y.
const uint SECOND_PRODUCTS = WEIGHTED_SQUARES + 3u * WORDS, SIDE = 8u * WORDS;
#else
const uint SIDE = 6u * WORDS;
#endif

// Where the weights may be reliabilities, a ledger ends with the sum of their squares.
const uint SQUARED_WEIGHTS = WEIGHTS + 2u * SIDE;
const bool HAS_SQUARED_WEIGHTS = VKA_LEDGER_WORDS > SQUARED_WEIGHTS;

void add_squared_weight(const uint ledger, const Term w, const uint doublings) {
    if (!HAS_SQUARED_WEIGHTS) return;
    deposit(ledger + SQUARED_WEIGHTS, 2u * WORDS, 2u * w.bit + doublings, mul128(w.digits, w.digits), uvec4(0));
}
