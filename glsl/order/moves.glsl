// The slots of a kernel that moves keys and their values. Those that a call has no use for are empty.
const uint KEYS = 0, VALUES = 1, MOVED_KEYS = 2, MOVED_VALUES = 3;

void move(const uint line, const uint from, const Bits element, const uint to) {
    vka_write(MOVED_KEYS, line, to, element);
    vka_write(MOVED_VALUES, line, to, vka_read(VALUES, line, from));
}
