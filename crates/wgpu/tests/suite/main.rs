//! The crate on a real wgpu device, under the validation layer.

#[path = "../../examples/frame/headless.rs"]
mod headless;
#[path = "../../examples/frame/particles.rs"]
mod particles;
#[path = "../../examples/frame/post.rs"]
mod post;
#[path = "../../examples/frame/reference.rs"]
mod reference;
#[path = "../../examples/frame/renderer.rs"]
mod renderer;
#[path = "../../examples/frame/scene.rs"]
mod scene;

mod buffers;
mod errors;
mod support;
mod textures;
mod waiting;

#[test]
fn small_frames_equal_the_host_reference_and_stay_warm() {
    let _silence = support::Silence;
    let mut scene = scene::Scene::new(headless::open().unwrap(), 3000, [75, 41]).unwrap();
    reference::run_checked(&mut scene, 20).unwrap();
}
