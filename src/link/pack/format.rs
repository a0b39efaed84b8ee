//! What the build script, which writes the pack, shares with its reader.

/// How far back the compressor looks for a repeat.
pub(crate) const WINDOW_BYTES: u32 = 1 << 20;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_NAME: usize = 5;

/// Replaces the operands in a run of SPIR-V modules. `step` gets each, and the true value of the one
/// in its place in the last instruction of its kind. It returns the replacement, and the true value.
///
/// Modules repeat each other's functions under other ids. As differences those are the same bytes,
/// which halves the pack.
pub(crate) fn recode(modules: &mut [u8], step: impl Fn(u32, u32) -> (u32, u32)) {
    let mut earlier = vec![[0; 16]; 512];
    let mut words = modules.as_chunks_mut().0;
    while let Some(&first) = words.first() {
        let first = u32::from_le_bytes(first);
        let (opcode, length) = (first as usize & 0xffff, first as usize >> 16);
        let (length, ids) = match opcode {
            _ if first == MAGIC => (HEADER_WORDS, 0),
            OP_NAME => (length, 1),
            _ => (length, length),
        };
        let instruction;
        (instruction, words) = words.split_at_mut(length.clamp(1, words.len()));
        for (word, earlier) in instruction[1..].iter_mut().take(ids).zip(&mut earlier[opcode % 512])
        {
            let replacement;
            (replacement, *earlier) = step(u32::from_le_bytes(*word), *earlier);
            *word = replacement.to_le_bytes();
        }
    }
}
