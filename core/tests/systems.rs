//! Only `core/src/sys` knows the operating system, so code that builds on one builds on all.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

const SYSTEM_NAMES: [&str; 13] = [
    "libc::",
    "rustix",
    "windows_sys",
    "winapi",
    "std::os",
    "::unix",
    "::windows",
    "extern \"system\"",
    "(unix",
    "(windows",
    "target_os",
    "target_family",
    "target_env",
];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

fn system_lines(file: &PathBuf) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().filter(|line| SYSTEM_NAMES.iter().any(|name| line.contains(name)));
    lines.map(|line| format!("{}: {line}", file.display())).collect()
}

#[test]
fn nothing_outside_sys_names_a_system() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let files = ["core", "ffi", "cli", "bindings"].iter().flat_map(|folder| rust_files(&root.join(folder)));
    let (inside, outside): (Vec<_>, Vec<_>) = files
        .filter(|file| !file.ends_with("tests/systems.rs"))
        .partition(|file| file.starts_with(root.join("core/src/sys")));
    assert!(inside.iter().flat_map(system_lines).count() > 0, "the search finds nothing even in sys");
    assert_eq!(outside.iter().flat_map(system_lines).collect::<Vec<_>>(), [""; 0]);
}
