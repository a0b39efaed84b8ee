//! SPIR-V, indexed for the linker on first use.

use super::instruction::by_target;
use super::reflect::Declared;
use super::survey::{CAPABILITIES, RememberedNeeds};
use super::{pack, specialization, structure};
use crate::error::{Error, Result};
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Capability, Op, Word};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

/// A module compiled by `vkarray-build`: element functions, an accumulator, or a kernel with its own `main`.
///
/// One that is built into the program belongs in a `static`, and [`from_spirv`](Self::from_spirv) makes one at run
/// time. Clones share the code.
pub struct Shader(Source);

enum Source {
    /// A `static` cannot allocate, so its module is made on first use.
    Static {
        name: &'static str,
        code: Code,
        module: OnceLock<Arc<Module>>,
    },
    Shared(Arc<Module>),
}

/// A shader's code, and what has been worked out from it. Its address is the shader's identity.
#[derive(Default)]
pub(super) struct Module {
    name: Cow<'static, str>,
    code: Code,
    index: OnceLock<Result<Arc<Index>, String>>,
    digest: OnceLock<u64>,
    /// The size of an accumulator's state, or `None` if the shader has no states.
    pub(super) state_bytes: OnceLock<Option<u32>>,
    pub(super) needs: RememberedNeeds,
    pub(super) declared: OnceLock<Result<Arc<Declared>>>,
}

/// Names a shader without keeping it alive, so that a cache can tell when to drop its pipelines.
#[derive(Clone, Debug)]
pub(crate) struct WeakShader(Weak<Module>);

/// Where a shader's SPIR-V is.
#[derive(Clone)]
enum Code {
    Spirv(Cow<'static, [u8]>),
    /// A range of the built-in modules, which are unpacked on first use.
    Packed(Range<usize>),
}

impl Default for Code {
    fn default() -> Self {
        Self::Packed(0..0)
    }
}

/// The `Shader` that the build script made of `glsl/NAME.comp`.
macro_rules! built_in {
    ($name:literal) => {
        $crate::link::Shader::packed(
            $name,
            include!(concat!(env!("OUT_DIR"), "/shaders/", $name, ".range")),
        )
    };
}
pub(crate) use built_in;

/// The [`Shader`](crate::extend::Shader) that `vkarray-build` made of `NAME.comp`. It calls
/// [`Shader::new`](crate::extend::Shader::new), so it needs an `unsafe` block, and makes that promise.
#[macro_export]
macro_rules! include_shader {
    ($name:literal) => {
        $crate::extend::Shader::new(
            $name,
            include_bytes!(concat!(env!("OUT_DIR"), "/shaders/", $name, ".spv")),
        )
    };
}

/// A parsed module, with tables to look its parts up by id and by name.
pub(crate) struct Index {
    pub(super) module: dr::Module,
    /// The types, the constants and the global variables.
    pub(super) globals: FxHashMap<Word, Instruction>,
    /// The position of each function in `module.functions`.
    pub(super) functions: FxHashMap<Word, usize>,
    pub(super) decorations: FxHashMap<Word, Vec<Instruction>>,
    /// The GLSL name of each function and global, without the parameter types that glslang appends.
    pub(super) names: FxHashMap<Word, String>,
    /// The inverse of `names`.
    pub(super) ids: FxHashMap<String, Word>,
}

impl Shader {
    /// Wraps SPIR-V from outside this crate. `name` appears in errors.
    ///
    /// # Safety
    /// The device runs this code unchecked. Bytes that do not parse are refused with an error, but
    /// those that do must be valid SPIR-V for Vulkan 1.1, as `vkarray-build` makes it. In every call
    /// that it is given, the code must:
    ///
    /// - stay inside its arrays, and inside the operands bound to it;
    /// - end, and reach each barrier with all of its workgroup;
    /// - never write a word that another invocation uses, except atomically or across a barrier;
    /// - if it has its own `main`, write every element of a new output before anything reads it.
    ///
    /// Element functions and accumulators declare no buffer of their own. So only the first point's
    /// arrays and the need to end concern them, and one with a ledger must stay inside that.
    pub const unsafe fn new(name: &'static str, spirv: &'static [u8]) -> Self {
        Self::of(name, Code::Spirv(Cow::Borrowed(spirv)))
    }

    /// A shader that owns its SPIR-V, for a program that loads or reloads one while it runs. When it and all that was
    /// made of it are dropped, a context drops its pipelines.
    ///
    /// Compile it as `vkarray-build` does: for Vulkan 1.1, unoptimised, and with its names.
    ///
    /// # Errors
    /// [`Error::InvalidShader`] if the bytes are not SPIR-V, or need a capability that is never enabled.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn from_spirv(name: impl Into<String>, spirv: impl Into<Vec<u8>>) -> Result<Self> {
        let shader = Self::trusted(name.into(), spirv.into());
        shader.index()?;
        Ok(shader)
    }

    /// Wraps SPIR-V for which this crate makes the promises of [`Self::new`].
    pub(crate) fn trusted(name: String, spirv: Vec<u8>) -> Self {
        let (name, code) = (name.into(), Code::Spirv(spirv.into()));
        Self(Source::Shared(Arc::new(Module { name, code, ..Module::default() })))
    }

    pub(crate) const fn packed(name: &'static str, place: Range<usize>) -> Self {
        Self::of(name, Code::Packed(place))
    }

    const fn of(name: &'static str, code: Code) -> Self {
        Self(Source::Static { name, code, module: OnceLock::new() })
    }

    #[inline(never)]
    pub(super) fn module(&self) -> &Arc<Module> {
        match &self.0 {
            Source::Shared(module) => module,
            Source::Static { name, code, module } => module.get_or_init(|| {
                Arc::new(Module { name: (*name).into(), code: code.clone(), ..Module::default() })
            }),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.module().name
    }

    pub(crate) fn downgrade(&self) -> WeakShader {
        WeakShader(Arc::downgrade(self.module()))
    }

    /// A hash of the code, which is the same in every process.
    pub fn digest(&self) -> u64 {
        *self.module().digest.get_or_init(|| {
            let spirv = self.spirv();
            (spirv.len() as u64) << 32 | u64::from(crc32fast::hash(spirv))
        })
    }

    pub(super) fn spirv(&self) -> &[u8] {
        match &self.module().code {
            Code::Spirv(spirv) => spirv,
            Code::Packed(place) => pack::spirv(place.clone()),
        }
    }

    /// Whether the shader defines a function of this name.
    pub(crate) fn exports(&self, name: &str) -> Result<bool> {
        Ok(self.index()?.function(name).is_some())
    }

    /// The parsed module. It is parsed on first use, and a failure is remembered too.
    pub(crate) fn index(&self) -> Result<&Arc<Index>> {
        let index = self.module().index.get_or_init(|| Index::parse(self.spirv()).map(Arc::new));
        index.as_ref().map_err(|cause| self.invalid(cause))
    }

    /// The error that blames this shader for `cause`.
    pub(crate) fn invalid(&self, cause: impl Into<String>) -> Error {
        Error::InvalidShader { name: self.name().to_owned(), cause: cause.into() }
    }
}

impl Index {
    fn parse(spirv: &[u8]) -> Result<Self, String> {
        let mut module = structure::load(spirv)?;
        specialization::name_workgroup_size(&mut module);
        let known =
            CAPABILITIES.iter().map(|&(capability, _)| capability).chain([Capability::Shader]);
        let known: Vec<_> = known.map(Operand::Capability).collect();
        let mut declared = module.capabilities.iter().flat_map(|declared| &declared.operands);
        if let Some(capability) = declared.find(|declared| !known.contains(declared)) {
            return Err(format!("it needs the capability {capability}, which is never enabled"));
        }
        let globals = module.types_global_values.iter();
        let globals: FxHashMap<_, _> =
            globals.filter_map(|i| Some((i.result_id?, i.clone()))).collect();
        let functions = module.functions.iter().enumerate();
        let functions: FxHashMap<_, _> =
            functions.filter_map(|(at, f)| Some((f.def_id()?, at))).collect();

        let decorations = by_target(&module.annotations);
        let (mut names, mut ids) = (FxHashMap::default(), FxHashMap::default());
        for label in &module.debug_names {
            if let [Operand::IdRef(id), Operand::LiteralString(name)] = &label.operands[..]
                && (globals.contains_key(id) || functions.contains_key(id))
            {
                let name = name.split('(').next().unwrap_or_default();
                names.insert(*id, name.to_owned());
                ids.insert(name.to_owned(), *id);
            }
        }
        Ok(Self { module, globals, functions, decorations, names, ids })
    }

    /// The id of the function with this GLSL name.
    pub(crate) fn function(&self, name: &str) -> Option<Word> {
        self.ids.get(name).copied().filter(|id| self.functions.contains_key(id))
    }

    /// The GLSL name of a function or a global, or an empty string if it has none.
    pub(super) fn name(&self, id: Word) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    /// The opcode and the operands that define a type, a constant or a global variable.
    pub(super) fn global(&self, id: Word) -> Option<(Op, &[Operand])> {
        self.globals.get(&id).map(|global| (global.class.opcode, &global.operands[..]))
    }

    pub(super) fn decorations_of(&self, id: Word) -> &[Instruction] {
        self.decorations.get(&id).map_or(&[], Vec::as_slice)
    }
}

impl std::fmt::Debug for Shader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Shader({})", self.name())
    }
}

impl Clone for Shader {
    fn clone(&self) -> Self {
        Self(Source::Shared(self.module().clone()))
    }
}

/// A shader equals its clones.
impl PartialEq for Shader {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.module(), other.module())
    }
}

impl Eq for Shader {}

impl Hash for Shader {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(self.module()).hash(state);
    }
}

impl WeakShader {
    /// The shader, which whoever is planning a dispatch of it still holds.
    pub(crate) fn upgrade(&self) -> Result<Shader> {
        let module =
            self.0.upgrade().ok_or_else(|| Error::invalid("link", "the shader was dropped"))?;
        Ok(Shader(Source::Shared(module)))
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.0.strong_count() == 0
    }
}

// A weak reference keeps its address from being used again.
impl PartialEq for WeakShader {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for WeakShader {}

impl Hash for WeakShader {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}
