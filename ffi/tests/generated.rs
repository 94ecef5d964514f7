//! The committed header is the one that the source gives. `UPDATE=1` writes it again.

use std::path::Path;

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

    let committed = root.join("../include/indusagi_mcp.h");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&committed, &header).unwrap();
    }
    assert!(
        std::fs::read_to_string(committed).unwrap() == header,
        "the header is out of date: run `make generated`"
    );
}
