//! The methods that list combinations and permutations.

use crate::array::{Array, Context};
use crate::error::Result;
use std::ops::Range;

impl Context {
    /// A u32 array with a row for each of `ranks`: that combination of `k` of the numbers below `n`,
    /// in lexicographic order.
    ///
    /// ```
    /// # fn main() -> vkarray::Result<()> {
    /// let rows = vkarray::Context::new()?.combinations(4, 2, 1..4)?;
    /// assert_eq!(rows.to_vec::<u32>()?, [0, 2, 0, 3, 1, 2]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// A rank is past the last, there are 2^64 combinations or more, or not `k <= n <= 4096`.
    pub fn combinations(&self, n: u32, k: u32, ranks: Range<u64>) -> Result<Array> {
        let request = self.request("vkarray::combinations").operand(n).operand(k);
        request.operand(ranks.start).operand(ranks.end).run()
    }
    /// A u32 array with a row for each of `ranks`: that permutation of the numbers below `n`, in
    /// lexicographic order.
    ///
    /// # Errors
    /// A rank is past the last, or `n` is above 20, which has more than 2^64 permutations.
    pub fn permutations(&self, n: u32, ranks: Range<u64>) -> Result<Array> {
        let request = self.request("vkarray::permutations").operand(n);
        request.operand(ranks.start).operand(ranks.end).run()
    }
}
