//! Rewrites a linked kernel so that each invocation logs its accesses to storage buffers.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Module, Operand, Operand::IdRef};
use rspirv::spirv::*;

/// The first invocations of a dispatch, which each have a log, and the entries of one. All others share one more log.
pub(crate) const INVOCATIONS: usize = 256;
pub(crate) const ENTRIES: usize = 256;

/// An instruction that reaches an element of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    /// The id of its pointer, which tells it from the others.
    pointer: Word,
    pub(crate) binding: u32,
    pub(crate) element_bytes: u32,
    /// What is done there: a load, a store or an atomic.
    pub(crate) opcode: Op,
}

/// The value of a decoration of `id`.
fn decoration(module: &Module, id: Word, which: Decoration) -> Option<u32> {
    module.annotations.iter().find_map(|mark| match mark.operands[..] {
        [IdRef(of), Operand::Decoration(own), Operand::LiteralBit32(value)]
            if (of, own) == (id, which) =>
        {
            Some(value)
        }
        _ => None,
    })
}

/// The site of `chain`, if that points into a buffer that is one array; with the id of the element's index.
fn site_of(module: &Module, chain: &Instruction, later: &[Instruction]) -> Option<(Site, Word)> {
    let global = |id| module.types_global_values.iter().find(|own| own.result_id == Some(id));
    let [IdRef(buffer), _, IdRef(index), ..] = chain.operands[..] else { return None };
    let variable = global(buffer).filter(|_| chain.class.opcode == Op::AccessChain)?;
    if variable.operands[0] != StorageClass::StorageBuffer.into() {
        return None;
    }
    let block = global(global(variable.result_type?)?.operands[1].id_ref_any()?)?;
    let element_bytes =
        decoration(module, block.operands[0].id_ref_any()?, Decoration::ArrayStride)?;
    let (pointer, binding) = (chain.result_id?, decoration(module, buffer, Decoration::Binding)?);
    let user = later.iter().find(|user| user.operands.first() == Some(&IdRef(pointer)))?;
    Some((Site { pointer, binding, element_bytes, opcode: user.class.opcode }, index))
}

/// The kernel `words`, which now writes its log at the device address `log`; and its sites.
pub(crate) fn noting_accesses(words: &[u32], log: u64) -> (Vec<u32>, Vec<Site>) {
    let module = rspirv::dr::load_words(words).unwrap();
    let mut found = Vec::new();
    for (function, own) in module.functions.iter().enumerate() {
        for (block, own) in own.blocks.iter().enumerate() {
            // From the end, so that what is inserted moves no site that is still to come.
            for (at, chain) in own.instructions.iter().enumerate().rev() {
                let site = site_of(&module, chain, &own.instructions[at..]);
                found.extend(site.map(|site| ([function, block, at], site)));
            }
        }
    }

    let mut code = Builder::new_from_module(module);
    let note = noting_function(&mut code, log);
    let (void, uint) = (code.type_void(), code.type_int(32, 0));
    for (number, &([function, block, at], (_, index))) in (1..).zip(&found) {
        let number = code.constant_bit32(uint, number);
        code.select_function(Some(function)).and_then(|()| code.select_block(Some(block))).unwrap();
        let index = code.insert_bitcast(InsertPoint::FromBegin(at), uint, None, index).unwrap();
        code.insert_function_call(
            InsertPoint::FromBegin(at + 1),
            void,
            None,
            note,
            [number, index],
        )
        .unwrap();
    }
    (code.module().assemble(), found.into_iter().map(|(_, (site, _))| site).collect())
}

/// Adds the function that appends its two arguments to the invocation's log.
fn noting_function(code: &mut Builder, log: u64) -> Word {
    code.capability(Capability::PhysicalStorageBufferAddresses);
    code.extension("SPV_KHR_physical_storage_buffer");
    // The memory model stays, as a kernel with cooperative matrices has its own.
    let model = code.module_mut().memory_model.as_mut().unwrap();
    model.operands[0] = AddressingModel::PhysicalStorageBuffer64.into();
    let (void, boolean, uint) = (code.type_void(), code.type_bool(), code.type_int(32, 0));
    let (pair, triple) = (code.type_vector(uint, 2), code.type_vector(uint, 3));
    let to_entry = code.type_pointer(None, StorageClass::PhysicalStorageBuffer, pair);
    code.decorate(to_entry, Decoration::ArrayStride, [Operand::LiteralBit32(8)]);
    let [zero, one, last, entries, logged, low, high] = [
        0,
        1,
        ENTRIES as u32 - 1,
        ENTRIES as u32,
        INVOCATIONS as u32,
        log as u32,
        (log >> 32) as u32,
    ]
    .map(|value| code.constant_bit32(uint, value));
    let address = code.constant_composite(pair, [low, high]);
    let private = code.type_pointer(None, StorageClass::Private, uint);
    let counter = code.variable(private, None, StorageClass::Private, Some(zero));
    let (own_id, signature) = (invocation_id(code, triple), code.type_function(void, [uint, uint]));

    let function = code.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    let arguments = [(); 2].map(|()| code.function_parameter(uint).unwrap());
    let mut body = || {
        code.begin_block(None)?;
        let made = code.load(uint, None, counter, None, [])?;
        let (more, has_room) =
            (code.i_add(uint, None, made, one)?, code.u_less_than(boolean, None, made, last)?);
        let next = code.select(uint, None, has_room, more, last)?;
        code.store(counter, next, None, [])?;
        let id = code.load(triple, None, own_id, None, [])?;
        let own = code.composite_extract(uint, None, id, [0])?;
        let is_logged = code.u_less_than(boolean, None, own, logged)?;
        let own = code.select(uint, None, is_logged, own, logged)?;
        let first = code.i_mul(uint, None, own, entries)?;
        let (start, at) =
            (code.bitcast(to_entry, None, address)?, code.i_add(uint, None, first, made)?);
        let entry = code.ptr_access_chain(to_entry, None, start, at, [])?;
        let note = code.composite_construct(pair, None, arguments)?;
        code.store(entry, note, Some(MemoryAccess::ALIGNED), [Operand::LiteralBit32(8)])?;
        code.ret()?;
        code.end_function()
    };
    body().unwrap();
    function
}

/// The variable `gl_GlobalInvocationID`, of the type `triple`, which is added if the kernel lacks it.
fn invocation_id(code: &mut Builder, triple: Word) -> Word {
    let built_in = Operand::BuiltIn(BuiltIn::GlobalInvocationId);
    let mark = code.module_ref().annotations.iter().find(|mark| mark.operands.contains(&built_in));
    mark.and_then(|mark| mark.operands[0].id_ref_any()).unwrap_or_else(|| {
        let input = code.type_pointer(None, StorageClass::Input, triple);
        let variable = code.variable(input, None, StorageClass::Input, None);
        code.decorate(variable, Decoration::BuiltIn, [built_in]);
        code.module_mut().entry_points[0].operands.push(IdRef(variable));
        variable
    })
}
