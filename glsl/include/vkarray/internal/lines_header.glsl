// The first parameters of a linked kernel, as src/launch/lines/record.rs writes them.
const uint VKA_CREW_SIZE = 0, VKA_LINE_COUNT = 1, VKA_LAST_PIECE = 2, VKA_PIECE_START = 3, VKA_FIRST_PARAMETER = 5;
