//! The built-in shaders, compressed as one. Each accumulator has its own copy of the skeletons, so
//! together they shrink to a twelfth.

mod format;

use lzma_rust2::Lzma2Reader;
use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

static MODULES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let pack = include_bytes!(concat!(env!("OUT_DIR"), "/shaders.pack"));
    let mut modules = Vec::new();
    // If decompression fails, the remaining modules are missing. Each is then refused as malformed
    // when a call needs it.
    _ = Lzma2Reader::new(&pack[..], format::WINDOW_BYTES, None).read_to_end(&mut modules);
    format::recode(&mut modules, |difference, earlier| {
        let word = difference.wrapping_add(earlier);
        (word, word)
    });
    modules
});

/// The module at these bytes of the unpacked shaders. The first call in a process unpacks them all.
pub(super) fn spirv(place: Range<usize>) -> &'static [u8] {
    MODULES.get(place).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use crate::link::built_in;

    #[test]
    fn the_first_and_last_modules_unpack_to_what_was_compiled() {
        let compiled =
            |name: &str| std::fs::read(format!("{}/shaders/{name}.spv", env!("OUT_DIR"))).unwrap();
        for shader in [built_in!("combinatorics/fill"), built_in!("scan/recurrence_f64")] {
            assert!(shader.spirv() == compiled(shader.name()), "{shader:?}");
        }
    }
}
