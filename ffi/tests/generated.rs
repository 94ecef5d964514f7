//! The committed header and table of operations are the ones that the source gives.
//! `UPDATE=1` writes them again.
#![cfg(test)]

use std::path::Path;

use indusagi_mcp_ffi::descriptions;

#[test]
fn the_committed_header_matches_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut header);
    // cbindgen can only prefix a constant with its type's whole name.
    let header = String::from_utf8(header)
        .unwrap()
        .replace("IMCP_STATUS_", "IMCP_")
        .replace("IMCP_EVENT_KIND_", "IMCP_EVENT_");

    hold("include/indusagi_mcp.h", &header);
}

#[test]
fn the_manual_lists_every_operation_as_the_table_has_it() {
    const MARK: &str = "<!-- What follows is generated from the operations table. -->\n";
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operations.md")).unwrap();
    let mut text = page.split_once(MARK).unwrap().0.to_owned() + MARK;
    let mut listed = Vec::new();
    for target in descriptions().map(|row| row.target) {
        if listed.contains(&target) {
            continue;
        }
        listed.push(target);
        text += &format!("\n## Target: {target}\n\n| Operation | Params | Result |\n|---|---|---|\n");
        for row in descriptions().filter(|row| row.target == target) {
            let [takes, gives] = [row.takes, row.gives].map(|shape| shape.replace('|', "\\|"));
            text += &format!("| `{}` | `{takes}` | `{gives}` |\n", row.name);
        }
    }
    hold("docs/operations.md", &text);
}

fn hold(path: &str, generated: &str) {
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&committed, generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(committed).unwrap() == generated,
        "{path} is out of date: run `make generated`"
    );
}
