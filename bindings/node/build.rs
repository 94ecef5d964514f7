//! Sets the linker flags of a Node addon, `-z nodelete` among them. On macOS its name would otherwise be
//! its path on the builder's machine.

fn main() {
    napi_build::setup();
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/indusagi_mcp.node");
    }
}
