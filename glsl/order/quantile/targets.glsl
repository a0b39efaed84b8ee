// Selection finds the keys at some ranks, the targets, a digit in each round. A target has two values: the digits
// of its key so far; and its rank among the keys that start so, with the number of elements that count.
// Targets whose keys start alike share the first one's row of counts.
const uint TARGET_VALUES = 2;
