//! SPIR-V that no compiler would make. None of it goes to a driver.

mod fuzz;
mod limits;
mod mutate;

use super::{Dialect, Shader};
use crate::device::Quirks;

/// Between them, they take each branch of the linker.
const DIALECTS: [Dialect; 2] = [dialect(false), dialect(true)];

const fn dialect(swiftshader: bool) -> Dialect {
    Dialect {
        exact_division: swiftshader,
        soft_float64: swiftshader,
        moves_doubles: !swiftshader,
        float_controls: crate::device::FloatControls {
            keeps_specials: [!swiftshader; 2],
            keeps_subnormals: [!swiftshader; 2],
            rounds_to_nearest: [!swiftshader; 2],
        },
        quirks: Quirks {
            compiles_at_first_dispatch: false,
            pages_in_lazily: false,
            max_loop_passes: None,
            spoils_stored_halves: true,
            slow_to_compile_branches: swiftshader,
            slow_to_compile_long_kernels: swiftshader,
            moves_one_component: !swiftshader,
            defeats_prefetchers: !swiftshader,
            divides_for_local_ids: !swiftshader,
            slow_when_precise: swiftshader,
            slow_wide_products: swiftshader,
            ignores_unrolling: swiftshader,
            has_loose_ballots: false,
            fragile_compiler: swiftshader,
            max_bindings: None,
            never_refuses_memory: false,
        },
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn shader(spirv: Vec<u8>) -> &'static Shader {
    leak(Shader::trusted("test".to_owned(), spirv))
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
