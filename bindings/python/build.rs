//! Linker flags. On Linux the module stays loaded, since its thread outlives any `dlclose`. On macOS it
//! finds Python's functions in the interpreter that loads it, and its name holds no path of the builder's.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo::rustc-link-arg=-Wl,-z,nodelete"),
        Ok("macos") => {
            println!("cargo::rustc-link-arg=-Wl,-undefined,dynamic_lookup");
            println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/_native.abi3.so");
        }
        _ => {}
    }
    println!("cargo::rerun-if-changed=build.rs");
}
