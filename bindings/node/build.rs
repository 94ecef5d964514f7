//! Sets the linker flags of a Node addon, `-z nodelete` among them.

fn main() {
    napi_build::setup();
}
