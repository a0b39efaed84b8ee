//! One input, or several.

use crate::array::Array;

/// What a function is differentiated with respect to: `&Array`, `[&Array; N]` or `&[Array]`. The
/// function takes, and its gradients are, an `Array`, an `[Array; N]` or a `Vec<Array>`.
pub trait Inputs: sealed::Sealed {
    /// An array for each input.
    type Arrays;

    #[doc(hidden)]
    fn list(&self) -> Vec<&Array>;

    /// Gives `arrays`, one for each input, the form that the inputs came in.
    #[doc(hidden)]
    fn collect(arrays: Vec<Array>) -> Self::Arrays;
}

impl Inputs for &Array {
    type Arrays = Array;

    fn list(&self) -> Vec<&Array> {
        vec![self]
    }

    fn collect(mut arrays: Vec<Array>) -> Array {
        arrays.swap_remove(0)
    }
}

impl<const N: usize> Inputs for [&Array; N] {
    type Arrays = [Array; N];

    fn list(&self) -> Vec<&Array> {
        self.to_vec()
    }

    fn collect(arrays: Vec<Array>) -> [Array; N] {
        std::array::from_fn(|position| arrays[position].clone())
    }
}

impl Inputs for &[Array] {
    type Arrays = Vec<Array>;

    fn list(&self) -> Vec<&Array> {
        self.iter().collect()
    }

    fn collect(arrays: Vec<Array>) -> Vec<Array> {
        arrays
    }
}

mod sealed {
    use crate::array::Array;

    pub trait Sealed {}

    impl Sealed for &Array {}
    impl<const N: usize> Sealed for [&Array; N] {}
    impl Sealed for &[Array] {}
}
