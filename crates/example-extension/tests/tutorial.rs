//! The tutorial's Rust is compiled as documentation tests. Its GLSL is this crate's, word for word.

#[test]
fn the_tutorial_shows_the_shaders_that_are_compiled() {
    let tutorial = std::fs::read_to_string("../../docs/extending.md").unwrap();
    let blocks = tutorial.split("```glsl\n").skip(1);
    let mut shown: Vec<_> =
        blocks.map(|block| block.split("```").next().unwrap().to_owned()).collect();
    let files = std::fs::read_dir("glsl").unwrap();
    let mut compiled: Vec<_> =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    shown.sort();
    compiled.sort();
    assert_eq!(shown, compiled);
}
