//! The manual's Rust is compiled as documentation tests. Its GLSL is this crate's, word for word.

#[test]
fn the_manual_shows_only_shaders_that_are_compiled() {
    let files = std::fs::read_dir("glsl").unwrap();
    let compiled: Vec<_> =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    for page in ["extending", "kernels"] {
        let text = std::fs::read_to_string(format!("../../docs/{page}.md")).unwrap();
        // This crate has no ledger.
        let blocks = text.split("\n## Ledgers").next().unwrap().split("```glsl\n").skip(1);
        let shown: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
        assert!(!shown.is_empty());
        for block in shown {
            assert!(compiled.iter().any(|file| file == block), "no file in glsl/ holds:\n{block}");
        }
    }
}
