//! The 8-bit floats of `.safetensors` files. They are read as f16, which holds each of their values
//! exactly.

use half::f16;

const SIGN: u8 = 0x80;

/// An 8-bit float format: a sign bit, then the exponent, then the fraction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Float8 {
    fraction_bits: u8,
    bias: i32,
    specials: Specials,
}

/// Which codes of a format stand for infinity and NaN.
#[derive(Clone, Copy, Debug)]
enum Specials {
    /// The highest exponent has the infinities and the NaNs, as in IEEE 754.
    HighestExponent,
    /// The highest code of each sign is NaN, and there is no infinity.
    HighestCode,
    /// The code of -0 is NaN, and there is no infinity.
    NegativeZero,
}

impl Float8 {
    pub(super) const E4M3: Self =
        Self { fraction_bits: 3, bias: 7, specials: Specials::HighestCode };
    pub(super) const E5M2: Self =
        Self { fraction_bits: 2, bias: 15, specials: Specials::HighestExponent };
    pub(super) const E4M3_FNUZ: Self =
        Self { fraction_bits: 3, bias: 8, specials: Specials::NegativeZero };
    pub(super) const E5M2_FNUZ: Self =
        Self { fraction_bits: 2, bias: 16, specials: Specials::NegativeZero };

    /// Replaces each 8-bit code in `bytes` with the two bytes of its f16, which doubles the length.
    pub(super) fn widen(self, bytes: &mut Vec<u8>) {
        let table: [_; 256] = std::array::from_fn(|code| self.value(code as u8).to_le_bytes());
        let count = bytes.len();
        bytes.resize(2 * count, 0);
        // From the end, so that no code is overwritten before it is read.
        for at in (0..count).rev() {
            [bytes[2 * at], bytes[2 * at + 1]] = table[usize::from(bytes[at])];
        }
    }

    fn value(self, code: u8) -> f16 {
        let (magnitude, one) = (code & !SIGN, 1 << self.fraction_bits);
        let (exponent, fraction) = (magnitude / one, magnitude % one);
        let has_highest_exponent = exponent == !SIGN / one;
        let size = match self.specials {
            Specials::HighestExponent if has_highest_exponent && fraction == 0 => f16::INFINITY,
            Specials::HighestExponent if has_highest_exponent => f16::NAN,
            Specials::HighestCode if magnitude == !SIGN => f16::NAN,
            Specials::NegativeZero if code == SIGN => f16::NAN,
            _ => {
                let significand = if exponent == 0 { fraction } else { one + fraction };
                let power = i32::from(exponent.max(1)) - self.bias - i32::from(self.fraction_bits);
                f16::from_f32(libm::scalbnf(significand.into(), power))
            }
        };
        if code & SIGN == 0 { size } else { -size }
    }
}
