//! Names the shared library, and keeps it loaded: its thread outlives any `dlclose`.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg=-Wl,-soname,libindusagi_mcp.so.0,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
