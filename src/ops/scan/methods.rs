//! The scans, as methods of both [`Array`] and [`Expr`].

use super::Scan;
use crate::array::{Array, Expr};
use crate::error::Result;

macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident($($other:ident),*) $into:ident, $call:literal gives $result:literal;)*) => {
        on_both! {
            /// Scans. Each takes an axis or a [`Scan`]. An expression is computed as it is scanned, and never stored.
            {
                $(
                    $(#[$doc])*
                    ///
                    /// ```
                    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
                    #[doc = concat!("let found = x.", stringify!($name), $call, "?.to_vec::<f32>()?;")]
                    #[doc = concat!("assert!(found.iter().zip(", $result, ").all(|(found, right)| (found - right).abs() < 1e-5));")]
                    /// # Ok::<(), vkarray::Error>(())
                    /// ```
                    ///
                    /// # Errors
                    /// A bad axis or option, or as for [`Expr::eval`].
                    pub fn $name(&self, $($other: impl Into<Expr>,)* scan: impl Into<Scan>) -> Result<Array> {
                        let x = Expr::from(self);
                        let request = x.context()?.request(concat!("vkarray::", stringify!($name)));
                        request.operand(&x)$(.operand($other))*.scan(scan).run()
                    }

                    #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
                    ///
                    /// # Errors
                    /// Also if the output differs or cannot be written.
                    pub fn $into(&self, $($other: impl Into<Expr>,)* scan: impl Into<Scan>, output: &Array) -> Result<()> {
                        let request = output.context().request(concat!("vkarray::", stringify!($name)));
                        request.operand(self)$(.operand($other))*.scan(scan).run_into(output)
                    }
                )*
            }
        }
    };
}

scans! {
    /// The running sum. Each prefix has the dtype and meets the bound of [`Self::sum`].
    cumsum() cumsum_into, "(0)" gives "[2.0, 3.0, 7.0]";
    /// The running product, in the dtype of [`Self::prod`].
    cumprod() cumprod_into, "(0)" gives "[2.0, 2.0, 8.0]";
    /// The greatest element so far, or NaN from the first NaN on.
    cummax() cummax_into, "(0)" gives "[2.0, 2.0, 4.0]";
    /// The least element so far, or NaN from the first NaN on.
    cummin() cummin_into, "(0)" gives "[2.0, 1.0, 1.0]";
    /// The running [`Self::logsumexp`].
    logcumsumexp() logcumsumexp_into, "(0)" gives "[2.0, 2.3132617, 4.169846]";
    /// `y = factor * y + x` for each element in turn, from `y = 0`: an exponential average, or a discounted
    /// sum. A factor of 0 starts afresh.
    recurrence(factors) recurrence_into, "(0.5, 0)" gives "[2.0, 2.0, 5.0]";
}
