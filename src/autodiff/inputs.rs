//! One input, or several.

use crate::array::Array;

/// What a function is differentiated with respect to: `&Array`, `[&Array; N]` or `&[Array]`. The
/// function takes, and its gradients are, an `Array`, an `[Array; N]` or a `Vec<Array>`.
pub trait Inputs: sealed::List<Collected = Self::Arrays> {
    /// An array for each input.
    type Arrays;
}

impl Inputs for &Array {
    type Arrays = Array;
}

impl<const N: usize> Inputs for [&Array; N] {
    type Arrays = [Array; N];
}

impl Inputs for &[Array] {
    type Arrays = Vec<Array>;
}

mod sealed {
    use crate::array::Array;

    pub trait List {
        type Collected;

        fn list(&self) -> Vec<&Array>;

        /// There is one for each input.
        fn collect(arrays: Vec<Array>) -> Self::Collected;
    }

    impl List for &Array {
        type Collected = Array;

        fn list(&self) -> Vec<&Array> {
            vec![self]
        }

        fn collect(mut arrays: Vec<Array>) -> Array {
            arrays.swap_remove(0)
        }
    }

    impl<const N: usize> List for [&Array; N] {
        type Collected = [Array; N];

        fn list(&self) -> Vec<&Array> {
            self.to_vec()
        }

        fn collect(arrays: Vec<Array>) -> [Array; N] {
            std::array::from_fn(|position| arrays[position].clone())
        }
    }

    impl List for &[Array] {
        type Collected = Vec<Array>;

        fn list(&self) -> Vec<&Array> {
            self.iter().collect()
        }

        fn collect(arrays: Vec<Array>) -> Vec<Array> {
            arrays
        }
    }
}
