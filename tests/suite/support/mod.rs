//! Validated contexts, and the settings that `scripts/test` varies:
//!
//! - `VKARRAY_TEST_SAMPLE=N` runs a seeded one in N of the cases of each long test.
//! - `VKARRAY_TEST_THOROUGH=1` gives each algorithm more calls.
//! - `VKARRAY_TEST_AS_GPU=1` stages all transfers and chooses algorithms as for a discrete GPU.
//! - `VKARRAY_TEST_MODEL=NAME` makes the device pass for that one of `stand_in/models.rs`.
//! - `VKARRAY_TEST_BOUNDS=1` says that the layer checks the kernels' accesses.

#[path = "../../../examples/engine/mod.rs"]
pub(crate) mod engine;
mod events;
pub(crate) mod faulty_driver;
pub(crate) mod interposer;
mod listener;
mod sampling;
mod silence;
pub(crate) mod stand_in;

pub(crate) use sampling::{is_thorough, sampled, seed, thinned};
pub(crate) use silence::checks_bounds;

use engine::Engine;
use silence::{Silence, validated};
use stand_in::{StandIn, models, models::Model};
use std::ops::Deref;
use std::sync::Arc;
use vkarray::embed::Features;
use vkarray::extend::Shader;
use vkarray::{
    Array, Context, ContextBuilder, DeviceKind, Element, Error, Plan, Request, Restrictions, Result,
};

/// A context that fails the test if the layer has said anything by the time it is closed.
pub(crate) struct Gpu {
    context: Context,
    _silence: Silence,
}

impl Deref for Gpu {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Gpu {
    pub(crate) fn vector<T: Element>(&self, values: &[T]) -> Array {
        self.array(values, [values.len()]).unwrap()
    }

    pub(crate) fn algorithms(&self, operation: &str) -> Vec<String> {
        self.registry().candidates(operation).unwrap()
    }
}

pub(crate) fn gpu() -> Gpu {
    restricted(|none| none)
}

pub(crate) fn restricted(restrict: impl FnOnce(Restrictions) -> Restrictions) -> Gpu {
    let (builder, silence) = validated(builder(restrict));
    let context = match std::env::var("VKARRAY_TEST_MODEL") {
        Ok(name) => {
            let model = models::ALL.into_iter().find(|model| model.name == name);
            StandIn::open(model.expect("no model has that name"), builder).unwrap().0
        }
        Err(_) => builder.build().unwrap(),
    };
    Gpu { context, _silence: silence }
}

/// On a stand-in for `model`, whatever the settings.
pub(crate) fn modelled(model: Model) -> (Gpu, Arc<StandIn>) {
    let (builder, silence) = validated(builder(|_| Restrictions::new()));
    let (context, stand_in) = StandIn::open(model, builder).unwrap();
    (Gpu { context, _silence: silence }, stand_in)
}

/// As a CPU driver, and as a GPU.
pub(crate) fn both_kinds() -> [Gpu; 2] {
    [DeviceKind::Cpu, DeviceKind::DiscreteGpu].map(|kind| restricted(|r| r.kind(kind)))
}

/// A host's device, which fails the test if the layer has said anything by the time it is destroyed.
pub(crate) struct Host {
    pub(crate) engine: Arc<Engine>,
    _silence: Silence,
}

impl Host {
    pub(crate) fn new(choose: impl FnOnce(Features) -> Features) -> Self {
        let unpushed = |all: Features| {
            let names =
                all.extension_names().filter(|&name| name != ash::khr::push_descriptor::NAME);
            Features::none()
                .float64(all.has_float64())
                .timeline_semaphores(all.has_timeline_semaphores())
                .extensions(names)
        };
        let engine =
            Engine::new(|all| choose(if checks_bounds() { unpushed(all) } else { all })).unwrap();
        Self { _silence: Silence(engine.messages.clone()), engine }
    }

    pub(crate) fn adopt(&self) -> Context {
        builder(|none| none).adopt(self.engine.lend().unwrap()).build().unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || Arc::strong_count(&self.engine) == 1,
            "something holds the engine"
        );
    }
}

pub(crate) fn builder(restrict: impl FnOnce(Restrictions) -> Restrictions) -> ContextBuilder {
    events::listen();
    let mut base = Restrictions::new();
    if std::env::var_os("VKARRAY_TEST_AS_GPU").is_some() {
        base = base.staged_transfers().kind(DeviceKind::DiscreteGpu);
    }
    if checks_bounds() {
        base = base.without_push_descriptors();
    }
    Context::builder().restrict(restrict(base))
}

/// Compiles GLSL as a build script would.
pub(crate) fn try_shader(source: &str) -> Result<Shader> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.comp"), source).unwrap();
    let spirv =
        vkarray_build::Shaders::new(folder.path()).include("glsl/include").compile("test").unwrap();
    // SAFETY: the tests' shaders end and stay inside their bindings. One leaves its operand on
    // purpose, for the guard elements beside it.
    unsafe { Shader::from_spirv("test", spirv) }
}

/// [`try_shader`] for what takes only a `static`.
pub(crate) fn shader(source: &str) -> &'static Shader {
    Box::leak(Box::new(try_shader(source).unwrap()))
}

/// How many times as long the jobs of the memory tests are.
pub(crate) fn scale() -> usize {
    std::env::var("VKARRAY_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// The first result with `algorithm` pinned, unless that refuses the call.
pub(crate) fn pinned(request: &Request<'_>, algorithm: &str) -> Option<Array> {
    match request.clone().algorithm(algorithm).run_all() {
        Err(Error::UnsuitableAlgorithm { .. }) => None,
        result => Some(result.unwrap().swap_remove(0)),
    }
}

#[track_caller]
pub(crate) fn read<T: Element>(array: Result<Array>) -> Vec<T> {
    array.unwrap().to_vec().unwrap()
}

/// The elements, whatever their dtype.
#[track_caller]
pub(crate) fn floats(array: &Array) -> Vec<f64> {
    array.to_scalars().unwrap().into_iter().map(|value| value.to_f64()).collect()
}

/// Equal, with NaN equal to itself.
#[track_caller]
pub(crate) fn assert_same(actual: Result<Array>, expected: &[f64]) {
    assert_eq!(format!("{:?}", floats(&actual.unwrap())), format!("{expected:?}"));
}

/// Runs `request`, and holds each element to the host reference.
#[track_caller]
pub(crate) fn assert_conforms(request: &Request<'_>) {
    let (expected, result) = (request.reference().unwrap(), request.run().unwrap());
    let actual = result.to_scalars().unwrap();
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.into_iter().zip(expected).enumerate() {
        assert!(
            expected.admits(actual, result.dtype()),
            "{request:?}: element {index} is {actual}, not {expected:?}"
        );
    }
}

/// [`assert_conforms`] for each algorithm of `operation` that takes `request`.
#[track_caller]
pub(crate) fn assert_all_conform(gpu: &Context, operation: &str, request: &Request<'_>) {
    let registry = gpu.registry();
    for name in registry
        .algorithms(operation)
        .unwrap()
        .into_iter()
        .filter(|name| pinned(request, name).is_some())
    {
        assert_conforms(&request.clone().algorithm(name));
    }
}

/// What `request` would record.
pub(crate) fn plan(request: &Request<'_>) -> Plan {
    request.explain().unwrap().plan().unwrap().clone()
}

/// The bytes that it would move, as a multiple of those of `input`.
pub(crate) fn traffic(request: &Request<'_>, input: &Array) -> f64 {
    plan(request).bytes_moved() as f64 / (input.len() * input.dtype().size()) as f64
}
