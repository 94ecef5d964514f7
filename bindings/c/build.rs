//! Names the shared library, and keeps it loaded: its thread outlives any `dlclose`.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo::rustc-link-arg=-Wl,-soname,libindusagi_mcp.so.0,-z,nodelete"),
        Ok("macos") => println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/libindusagi_mcp.dylib"),
        _ => {}
    }
    println!("cargo::rerun-if-changed=build.rs");
}
