//! Fits the shaders of `glsl/operand/image/` to an image. GLSL has no constants for an image's dimensions or format, so the linker
//! changes its type.

use super::linker::given;
use super::{Constant, Shader, built_in};
use crate::dtype::{Encoding, Stack, Texel};
use rspirv::dr::{Instruction, Operand, Operand::LiteralBit32};
use rspirv::spirv::{Dim, ImageFormat, Op};

static FLOATS: Shader = built_in!("operand/image/floats");
static SIGNED: Shader = built_in!("operand/image/signed");
static UNSIGNED: Shader = built_in!("operand/image/unsigned");

/// All that a kernel's code depends on of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageSpec {
    pub(crate) texel: Texel,
    pub(crate) stack: Stack,
}

impl ImageSpec {
    pub(super) fn shader(self) -> &'static Shader {
        match self.texel.encoding {
            Encoding::Sint => &SIGNED,
            Encoding::Uint => &UNSIGNED,
            _ => &FLOATS,
        }
    }

    /// The constants of [`Self::shader`], and two for [`retype`].
    pub(super) fn constants(self) -> [Constant; 6] {
        let Texel { encoding, bits, channels, .. } = self.texel;
        [
            ("ENCODING", encoding as u32),
            ("BITS", bits.into()),
            ("CHANNELS", channels.into()),
            ("HAS_SLICES", (self.stack != Stack::Flat).into()),
            (IS_VOLUME, (self.stack == Stack::Volume).into()),
            (FORMAT, self.texel.storage_format().unwrap_or(ImageFormat::Unknown) as u32),
        ]
    }
}

const IS_VOLUME: &str = "image is a volume";
const FORMAT: &str = "image format";

/// Gives the type of an array of 2-D images the dimensions and the format that its shader's `constants` say.
pub(super) fn retype(global: &mut Instruction, constants: &[Constant]) {
    let is_stored = is_storage_type(global);
    let (Op::TypeImage, [_, dimensions, _, is_arrayed, _, _, format]) =
        (global.class.opcode, &mut global.operands[..])
    else {
        return;
    };
    if given(constants, IS_VOLUME) == Some(1) {
        (*dimensions, *is_arrayed) = (Dim::Dim3D.into(), LiteralBit32(0));
    }
    if let Some(own) =
        given(constants, FORMAT).and_then(ImageFormat::from_u32).filter(|_| is_stored)
    {
        *format = own.into();
    }
}

/// Whether `global` is the type of a storage image.
pub(super) fn is_storage_type(global: &Instruction) -> bool {
    const NOT_SAMPLED: Operand = LiteralBit32(2);
    global.class.opcode == Op::TypeImage && global.operands.get(5) == Some(&NOT_SAMPLED)
}
