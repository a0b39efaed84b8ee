//! Files that claim more than they hold, files from other systems, and readers that go away.

mod process;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;

const VKARRAY: &str = env!("CARGO_BIN_EXE_vkarray");
const PROFILE: &str = include_str!("../../../tests/samples/profile-v1.json");
const GIB: u64 = 1 << 30;

/// Starts with `good.npy`, whose sum is 6, and with an `out.npy` that a failure must leave alone.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("good.npy", [npy(&header("|u1", "(3,)")), vec![1, 2, 3]].concat());
        folder.write("out.npy", "precious");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Pads the file with zeros that take no room on the disk.
    fn extend(&self, name: &str, len: u64) {
        File::options().write(true).open(self.path(name)).unwrap().set_len(len).unwrap();
    }

    /// On Linux it gets 512 MiB, which a driver can start in and no large file here fits in.
    fn command(&self, line: &str) -> Command {
        let mut command = process::command(VKARRAY);
        if cfg!(target_os = "linux") {
            command = process::command("sh");
            command.args(["-c", r#"ulimit -d 524288 && exec "$0" "$@""#, VKARRAY]);
            // The cap counts stacks, and lavapipe would start two threads for each core.
            command.env("LP_NUM_THREADS", "1");
        }
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> (Option<i32>, String, String) {
        outcome(&mut self.command(line))
    }

    #[track_caller]
    fn assert_refuses(&self, arguments: &str, cause: &str) {
        let (status, out, err) = self.run(&format!("run sum {arguments} -o out.npy"));
        assert_eq!((status, out.as_str(), err.lines().count()), (Some(1), "", 1), "{err}");
        assert!(
            err.starts_with("vkarray: bad.") && err.contains(cause) && err.len() < 200,
            "{err}"
        );
        assert_eq!(fs::read(self.path("out.npy")).unwrap(), b"precious");
    }
}

fn outcome(command: &mut Command) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn header(descr: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n")
}

/// Of version 2, with no data.
fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes()].concat()
}

/// As when `head` has had enough.
fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_huge_shape_is_refused() {
    let folder = Folder::new();
    for (shape, cause) in [
        ("(1152921504606846976,)", "has 0 of 4611686018427387904 bytes"),
        ("(4294967296, 4294967296)", "below 2^64"),
        ("[4294967296, 4294967296]", "below 2^64"),
        ("(4294967296, 4294967296, 0)", "below 2^64"),
        ("(0x100000000, 4294967295 + 1)", "whole numbers"),
    ] {
        folder.write("bad.npy", npy(&header("<f4", shape)));
        folder.assert_refuses("bad.npy", cause);
    }
}

#[test]
fn a_file_cut_short_is_refused_before_its_data_is_read() {
    let (folder, start) = (Folder::new(), npy(&header("|u1", &format!("({GIB},)"))));
    for len in [0, 7, 10, 30, start.len() as u64, GIB] {
        folder.write("bad.npy", &start);
        folder.extend("bad.npy", len);
        folder.assert_refuses("bad.npy", "cut short");
    }
}

#[test]
fn a_header_of_4_gib_is_refused() {
    let folder = Folder::new();
    folder.write("bad.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    folder.assert_refuses("bad.npy", "header of 4294967295 bytes");
}

#[test]
fn a_nested_or_garbled_header_is_refused() {
    let folder = Folder::new();
    // The parser's time doubles with each level of lists, and grows faster still with sets.
    for (open, close, depth) in [("[", "]", 60), ("{", "}", 60), ("(", ")", 30_000)] {
        folder.write("bad.npy", npy(&header("<f4", &(open.repeat(depth) + &close.repeat(depth)))));
        folder.assert_refuses("bad.npy", "nested");
    }
    folder.write("bad.npy", npy(&"?".repeat(60_000)));
    folder.assert_refuses("bad.npy", "syntax error");
}

/// An archive of one stored or deflated entry, with no checksum. It claims to be `size` bytes when unpacked.
fn zip(method: u8, packed: &[u8], size: u32) -> Vec<u8> {
    let sizes = [packed.len() as u32, size].map(u32::to_le_bytes).concat();
    let shared =
        [&[20, 0, 0, 0, method, 0, 0, 0, 33, 0, 0, 0, 0, 0], &sizes[..], &[5, 0, 0, 0]].concat();
    let entry = [b"PK\x03\x04", &shared[..], b"x.npy", packed].concat();
    let directory = [b"PK\x01\x02\x14\0", &shared[..], &[0; 14], b"x.npy"].concat();
    let end = [directory.len() as u32, entry.len() as u32].map(u32::to_le_bytes).concat();
    [&entry[..], &directory, b"PK\x05\x06\0\0\0\0\x01\0\x01\0", &end, &[0, 0]].concat()
}

#[test]
fn an_archive_whose_sizes_lie_is_refused() {
    let (folder, small) = (Folder::new(), [npy(&header("|u1", "(3,)")), vec![1, 2, 3]].concat());
    let huge = npy(&header("|u1", &format!("({GIB},)")));
    let claim = huge.len() as u32 + GIB as u32;
    // One block that is not compressed, in deflate's framing.
    let deflated = |bytes: &[u8]| {
        [
            &[1],
            &(bytes.len() as u16).to_le_bytes()[..],
            &(!(bytes.len() as u16)).to_le_bytes(),
            bytes,
        ]
        .concat()
    };
    for (bytes, cause) in [
        (zip(0, &small, small.len() as u32), "checksum"),
        (zip(0, &huge, huge.len() as u32), "its shape takes 1073741824"),
        (zip(0, &huge, claim), "cannot hold"),
        (zip(8, &deflated(&huge), claim), "cannot hold"),
        (zip(8, &deflated(&[&small[..], &[0; 9]].concat()), small.len() as u32), "bad.npz:x"),
    ] {
        folder.write("bad.npz", bytes);
        folder.assert_refuses("bad.npz", cause);
    }
    folder.extend("bad.npz", 64 * GIB);
    folder.assert_refuses("bad.npz", "cut short");
    // Each of these ends an archive whose directory is nowhere.
    let end = b"PK\x05\x06\0\0\0\0\x01\0\x01\0\x2e\0\0\0\0\0\0\0\0\0";
    folder.write("bad.npz", end.repeat(200_000));
    folder.assert_refuses("bad.npz", "too long to search");
}

#[test]
fn a_safetensors_file_whose_sizes_lie_is_refused() {
    let folder = Folder::new();
    let file = |dtype, extent: u64, end: u64| {
        let header =
            format!(r#"{{"x":{{"dtype":"{dtype}","shape":[{extent}],"data_offsets":[0,{end}]}}}}"#);
        [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &[0; 4]].concat()
    };
    for (bytes, cause) in [
        (file("U8", GIB, GIB), "declares 1073741824"),
        (file("U8", GIB, 4), "not a readable"),
        (file("F64", u64::MAX, 4), "overflow"),
        (file("F8_E8M0", 4, 4), "no dtype F8_E8M0"),
        (vec![0xff; 9], "header claims"),
    ] {
        folder.write("bad.safetensors", bytes);
        folder.assert_refuses("bad.safetensors", cause);
    }
    folder.write("bad.safetensors", [&(GIB - 8).to_le_bytes()[..], b"{"].concat());
    folder.extend("bad.safetensors", GIB);
    folder.assert_refuses("bad.safetensors", "header claims");
}

#[test]
#[cfg(unix)]
fn an_endless_input_is_not_read_to_its_end() {
    use std::io::Write;

    let folder = Folder::new();
    assert!(folder.run("describe /dev/zero").2.contains("it does not begin as one"));
    let (reader, mut writer) = std::io::pipe().unwrap();
    let array = fs::read(folder.path("good.npy")).unwrap();
    let feeder = std::thread::spawn(move || while writer.write_all(&array).is_ok() {});
    let (status, out, err) = outcome(folder.command("run sum -").stdin(reader));
    assert!(status == Some(0) && out == "6\n" && err.contains("stdin goes on after"), "{err}");
    feeder.join().unwrap();
}

#[test]
fn no_output_changes_if_a_later_one_cannot_be_written() {
    let folder = Folder::new();
    assert_eq!(folder.run("run min_max good.npy -o out.npy -o missing/max.npy").0, Some(1));
    assert_eq!(fs::read(folder.path("out.npy")).unwrap(), b"precious");
}

#[test]
fn a_profile_of_1_gib_is_refused() {
    let folder = Folder::new();
    folder.write("bad.json", PROFILE);
    folder.extend("bad.json", GIB);
    folder.assert_refuses("good.npy --profile bad.json", "longer than");
}

#[test]
fn a_profile_saved_on_windows_opens_or_is_told_its_encoding() {
    let (folder, text) = (Folder::new(), format!("\u{feff}{}", PROFILE.replace('\n', "\r\n")));
    folder.write("p.json", &text);
    let (status, out, err) = folder.run("run sum good.npy --profile p.json");
    assert!(status == Some(0) && out == "6\n" && err.contains("another device"), "{err}");

    folder.write("bad.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.assert_refuses("good.npy --profile bad.json", "saved as UTF-8");
}

#[test]
fn a_closed_standard_output_ends_the_command_quietly() {
    let folder = Folder::new();
    for line in ["run sqrt good.npy", "info", "info --json"] {
        let (status, _, err) = outcome(folder.command(line).stdout(closed_pipe()));
        assert_eq!((status, err.as_str()), (Some(0), ""), "{line}");
    }
}

#[test]
fn a_closed_standard_error_changes_neither_the_result_nor_the_status() {
    let folder = Folder::new();
    folder.write("p.json", PROFILE);
    for (line, expected) in [
        ("run sum good.npy --profile p.json", (Some(0), "6\n")),
        ("run sum good.npy --explain", (Some(0), "6\n")),
        ("run sum missing.npy", (Some(1), "")),
        ("run mode good.npy", (Some(2), "")),
    ] {
        let (status, out, _) = outcome(folder.command(line).stderr(closed_pipe()));
        assert_eq!((status, out.as_str()), expected, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_that_is_a_link_or_a_pipe_is_written_through() {
    use std::io::Read;
    use std::os::unix::fs::{FileTypeExt, symlink};

    let folder = Folder::new();
    symlink("out.npy", folder.path("link.npy")).unwrap();
    assert_eq!(folder.run("run sum good.npy -o link.npy").0, Some(0));
    assert_eq!(folder.run("run sum out.npy").1, "6\n");

    let path = folder.path("pipe");
    assert!(process::command("mkfifo").arg(&path).status().unwrap().success());
    // Opened both ways, it does not wait for the other end.
    let mut pipe = File::options().read(true).write(true).open(&path).unwrap();
    assert_eq!(folder.run("run sum good.npy -o pipe").0, Some(0));
    assert!(path.metadata().unwrap().file_type().is_fifo());
    let mut start = [0; 6];
    pipe.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"\x93NUMPY");
}
