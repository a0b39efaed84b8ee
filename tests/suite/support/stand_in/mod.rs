//! Makes the real device pass for another: it reports that one's memory, limits and ids, holds the
//! library to them, and notes what the library does.

#![allow(dead_code, reason = "the suite and the benchmarks each use a part")]

/// Calls the real function of this name.
macro_rules! call {
    ($name:literal as $type:ident($($argument:expr),*)) => {
        super::super::interposer::real::<ash::vk::$type>($name)($($argument),*)
    };
}

mod kernels;
mod memory;
pub(crate) mod models;
mod opening;
mod reports;

pub(crate) use memory::has_split_a_word;
pub(crate) use opening::overlapping_calls;

use super::interposer::{self, Address, Interposer};
use ash::vk;
use models::Model;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use vkarray::embed::Loader;
use vkarray::{Context, ContextBuilder, Result};

/// One modelled device.
pub(crate) struct StandIn {
    model: Model,
    seen: Mutex<Seen>,
    allocations: Mutex<HashMap<vk::DeviceMemory, memory::Allocation>>,
}

/// What the library has done to it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    /// Whether MoltenVK was told to honour float modes.
    pub(crate) safe_math: bool,
    pub(crate) queue_family: u32,
    /// The bytes that are allocated now, by memory type.
    pub(crate) allocated: [u64; 8],
    pub(crate) invalidated_bytes: u64,
    pub(crate) most_storage_buffers: usize,
    pub(crate) most_functions: usize,
    pub(crate) unfolded_constants: usize,
    pub(crate) wide_products: usize,
    /// The loops that ask to be unrolled, in functions that have a barrier or a fused multiplication.
    pub(crate) loops_to_unroll: usize,
    /// The ballots, and the selections in the functions that have them.
    pub(crate) ballots: usize,
    pub(crate) branches_among_ballots: usize,
    pub(crate) dangling_cache_data: bool,
    /// The real device's type that stands for all of the model's.
    real_memory_type: u32,
}

thread_local! {
    static OPENING: RefCell<Option<Arc<StandIn>>> = const { RefCell::new(None) };
}

static DEVICES: Mutex<BTreeMap<vk::Device, Arc<StandIn>>> = Mutex::new(BTreeMap::new());

impl StandIn {
    pub(crate) fn open(model: Model, builder: ContextBuilder) -> Result<(Context, Arc<Self>)> {
        let stand_in =
            Arc::new(Self { model, seen: Mutex::default(), allocations: Mutex::default() });
        OPENING.set(Some(stand_in.clone()));
        // SAFETY: the function passes each call on to the system's loader, which stays loaded.
        let loader =
            unsafe { Loader::from_function(interposer::get_instance_proc_addr::<Self>())? };
        Ok((builder.loader(loader).build()?, stand_in))
    }

    pub(crate) fn seen(&self) -> Seen {
        self.seen.lock().unwrap().clone()
    }

    /// The one that this thread is opening.
    fn opening() -> Arc<Self> {
        OPENING.with_borrow(|opening| opening.clone().unwrap())
    }

    fn of(device: vk::Device) -> Arc<Self> {
        DEVICES.lock().unwrap()[&device].clone()
    }

    fn note<T>(&self, change: impl FnOnce(&mut Seen) -> T) -> T {
        change(&mut self.seen.lock().unwrap())
    }
}

impl Interposer for StandIn {
    fn functions() -> Vec<(&'static str, Address)> {
        [opening::functions(), reports::functions(), memory::functions(), kernels::functions()]
            .concat()
    }
}

/// The elements behind a Vulkan pointer, which may be null if there are none.
unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller has them from a valid Vulkan structure.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// The structure of type `T` in the chain from `next`.
unsafe fn chained<'a, T: vk::TaggedStructure>(next: *const std::ffi::c_void) -> Option<&'a mut T> {
    let mut link = next.cast::<vk::BaseOutStructure<'_>>().cast_mut();
    // SAFETY: the caller has the chain from a valid Vulkan structure.
    unsafe {
        while link.as_ref()?.s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
        link.cast::<T>().as_mut()
    }
}
