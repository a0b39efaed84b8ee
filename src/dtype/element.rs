//! The Rust types that correspond to dtypes.

use super::{DType, Scalar};
use half::{bf16, f16};

/// A Rust type that arrays can hold.
pub trait Element: sealed::Bytes + Into<Scalar> + Send + Sync {
    /// The corresponding dtype.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    /// Conversions between elements and their bytes. The trait is private, so that no other crate
    /// can implement [`Element`](super::Element).
    pub trait Bytes: Copy + 'static {
        fn as_bytes(values: &[Self]) -> &[u8];
        fn extend_from_bytes(values: &mut Vec<Self>, bytes: &[u8]);
    }
}

macro_rules! numbers {
    ($($type:ty => $dtype:ident, $variant:ident;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Bytes for $type {
            fn as_bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }

            fn extend_from_bytes(values: &mut Vec<Self>, bytes: &[u8]) {
                let (elements, _) = bytes.as_chunks();
                values.extend(elements.iter().map(|&element| Self::from_ne_bytes(element)));
            }
        }

        impl From<$type> for Scalar {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

numbers! {
    i8 => I8, Integer;
    i16 => I16, Integer;
    i32 => I32, Integer;
    i64 => I64, Integer;
    u8 => U8, Integer;
    u16 => U16, Integer;
    u32 => U32, Integer;
    u64 => U64, Integer;
    f16 => F16, Float;
    bf16 => BF16, Float;
    f32 => F32, Float;
    f64 => F64, Float;
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Bytes for bool {
    fn as_bytes(values: &[Self]) -> &[u8] {
        bytemuck::cast_slice(values)
    }

    fn extend_from_bytes(values: &mut Vec<Self>, bytes: &[u8]) {
        values.extend(bytes.iter().map(|&byte| byte != 0));
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}
