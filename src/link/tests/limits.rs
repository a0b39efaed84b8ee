//! A module for each way in which one could crash or stall the process.

use super::{DIALECTS, bytes_of, shader};
use crate::error::{Error, Result};
use crate::link::reflect::{Declared, MAX_BUFFERS};
use crate::link::structure::{MAX_BLOCKS, MAX_BYTES, MAX_DEPTH};
use crate::link::{KernelSpec, Shader};
use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::{Decoration, ExecutionMode, MAGIC_NUMBER, Op, StorageClass, Word};

const MAIN: Word = 1;
const VOID: Word = 2;
const SIGNATURE: Word = 3;
const UINT: Word = 4;
/// Ids from here on are free. Labels and results take those from a million on.
const FREE: Word = 10;

/// The words of a kernel. rspirv sorts instructions into their sections, so any order will do.
struct Draft {
    words: Vec<Word>,
    last_local: Word,
}

impl Draft {
    fn new(group: u32) -> Self {
        let words = vec![MAGIC_NUMBER, 0x0001_0300, 0, u32::MAX, 0];
        let mut draft = Self { words, last_local: 1_000_000 };
        draft.add(Op::ExecutionMode, &[MAIN, ExecutionMode::LocalSize as Word, group, 1, 1]);
        draft.add(Op::Name, &[MAIN, Word::from_le_bytes(*b"main"), 0]);
        draft.add(Op::TypeVoid, &[VOID]);
        draft.add(Op::TypeFunction, &[SIGNATURE, VOID]);
        draft.add(Op::TypeInt, &[UINT, 32, 0]);
        draft
    }

    fn add(&mut self, opcode: Op, operands: &[Word]) {
        self.words.push((operands.len() as Word + 1) << 16 | opcode as Word);
        self.words.extend(operands);
    }

    fn local(&mut self) -> Word {
        self.last_local += 1;
        self.last_local
    }

    /// Each of its blocks calls `callee`, if there is one.
    fn function(&mut self, id: Word, blocks: usize, callee: Option<Word>) {
        self.add(Op::Function, &[VOID, id, 0, SIGNATURE]);
        for _ in 0..blocks {
            let (label, result) = (self.local(), self.local());
            self.add(Op::Label, &[label]);
            if let Some(callee) = callee {
                self.add(Op::FunctionCall, &[VOID, result, callee]);
            }
            self.add(Op::Return, &[]);
        }
        self.add(Op::FunctionEnd, &[]);
    }

    fn variable(&mut self, class: StorageClass, kind: Word) -> Word {
        let (pointer, id) = (self.local(), self.local());
        self.add(Op::TypePointer, &[pointer, class as Word, kind]);
        self.add(Op::Variable, &[pointer, id, class as Word]);
        id
    }

    fn buffer(&mut self, binding: u32) {
        let block = self.local();
        self.add(Op::TypeStruct, &[block, UINT]);
        let id = self.variable(StorageClass::StorageBuffer, block);
        self.add(Op::Decorate, &[id, Decoration::DescriptorSet as Word, 0]);
        self.add(Op::Decorate, &[id, Decoration::Binding as Word, binding]);
    }

    fn shader(&self) -> &'static Shader {
        shader(bytes_of(&self.words))
    }
}

/// What a kernel with an empty `main` declares, once `fill` has added to it.
fn declared(fill: impl FnOnce(&mut Draft)) -> Result<std::sync::Arc<Declared>> {
    let mut draft = Draft::new(1);
    draft.function(MAIN, 1, None);
    fill(&mut draft);
    draft.shader().declared()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    match result {
        Err(Error::InvalidShader { cause, .. }) => assert!(cause.contains(expected), "{cause}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_module_cut_short_anywhere_is_refused() {
    let mut draft = Draft::new(1);
    draft.function(MAIN, 1, None);
    assert_eq!(draft.shader().declared().unwrap().sizes.group, [1; 3]);
    let bytes = bytes_of(&draft.words);
    for len in 0..bytes.len() {
        assert_refused(shader(bytes[..len].to_vec()).declared(), "");
    }
}

#[test]
fn a_specialization_constant_of_any_operation_is_parsed_or_refused() {
    let constant =
        |op: Op| declared(|d| d.add(Op::SpecConstantOp, &[UINT, FREE, op as Word, 0, 0]));
    constant(Op::IAdd).unwrap();
    for error in INSTRUCTION_TABLE.iter().filter_map(|grammar| constant(grammar.opcode).err()) {
        assert_refused::<()>(Err(error), "malformed");
    }
}

#[test]
fn cycles_are_refused() {
    assert_refused(declared(|d| d.add(Op::TypeVector, &[FREE, FREE, 2])), "recursive");
    assert_refused(declared(|d| d.add(Op::Constant, &[FREE, FREE, 0])), "recursive");
    let mutual = |draft: &mut Draft| {
        draft.function(FREE, 1, Some(FREE + 1));
        draft.function(FREE + 1, 1, Some(FREE));
    };
    assert_refused(declared(mutual), "recursive");
    // The second definition would hide a cycle in the first.
    let hidden = |draft: &mut Draft| {
        draft.add(Op::TypeVector, &[FREE, FREE, 2]);
        draft.function(FREE, 1, None);
    };
    assert_refused(declared(hidden), "defined twice");
}

#[test]
fn the_longest_chain_of_calls_links_on_a_small_stack() {
    let link = |depth: usize| {
        // `main`, its signature and `void` are in the chain too.
        let (mut draft, mut callee) = (Draft::new(1), None);
        for id in (FREE..).take(depth - 3).chain([MAIN]) {
            draft.function(id, 2, callee.replace(id));
        }
        let spec = KernelSpec::new(draft.shader(), "main", 1);
        let thread = std::thread::Builder::new().stack_size(512 << 10);
        thread.spawn(move || spec.link(DIALECTS[0])).unwrap().join().unwrap()
    };
    link(MAX_DEPTH).unwrap();
    assert_refused(link(MAX_DEPTH + 1), "deep");
    assert_refused(link(20_000), "deep");
}

#[test]
fn a_type_that_doubles_at_each_level_is_sized_in_one_pass() {
    let overlaid = |draft: &mut Draft| {
        let mut part = UINT;
        for id in FREE..FREE + 100 {
            draft.add(Op::TypeStruct, &[id, part, part]);
            for member in 0..2 {
                draft.add(Op::MemberDecorate, &[id, member, Decoration::Offset as Word, 4]);
            }
            part = id;
        }
        draft.variable(StorageClass::PushConstant, part);
    };
    assert_eq!(declared(overlaid).unwrap().param_bytes, 404);
}

#[test]
fn bindings_blocks_and_bytes_are_limited() {
    assert_refused(declared(|d| [0, u32::MAX].into_iter().for_each(|at| d.buffer(at))), "skips");
    let buffers = |count: usize| declared(|d| (0..count as u32).for_each(|at| d.buffer(at)));
    assert_eq!(buffers(MAX_BUFFERS).unwrap().buffers.len(), MAX_BUFFERS);
    assert_refused(buffers(MAX_BUFFERS + 1), "buffers");

    declared(|draft| draft.function(FREE, MAX_BLOCKS, None)).unwrap();
    assert_refused(declared(|draft| draft.function(FREE, MAX_BLOCKS + 1, None)), "blocks");
    assert_refused(shader(vec![0; MAX_BYTES + 4]).declared(), "bytes are above");
}

/// Dispatches and scratch are counted by dividing by these.
#[test]
fn an_empty_workgroup_or_state_is_refused() {
    assert_refused(Draft::new(0).shader().declared(), "workgroup size");
    let state_bytes = |stride| {
        let mut draft = Draft::new(1);
        let [first, second] = [*b"VkaS", *b"tate"].map(Word::from_le_bytes);
        draft.add(Op::Name, &[FREE + 1, first, second, b's'.into()]);
        draft.add(Op::TypeRuntimeArray, &[FREE, UINT]);
        draft.add(Op::Decorate, &[FREE, Decoration::ArrayStride as Word, stride]);
        draft.add(Op::TypeStruct, &[FREE + 1, FREE]);
        draft.shader().state_bytes()
    };
    assert_eq!(state_bytes(4), Ok(4));
    assert_refused(state_bytes(0), "one or more words");
    assert_refused(state_bytes(3), "one or more words");
}
