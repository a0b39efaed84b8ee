//! What the build script, which writes the pack, shares with its reader.

/// How far back the compressor looks for a repeat.
pub(crate) const WINDOW_BYTES: u32 = 1 << 23;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_NAME: usize = 5;

/// Delta-encodes or decodes, in place, the operands of a run of SPIR-V modules.
///
/// `step` gets each operand, and the decoded value of the operand at the same position in the
/// previous instruction with the same opcode. It returns the word to store, and the operand's
/// decoded value.
///
/// Modules repeat each other's functions under other ids. As differences, those copies are the same
/// bytes, which halves the pack.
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
