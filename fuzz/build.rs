//! `cargo fuzz` sets this by itself. With it here, `cargo check` and clippy see the same code.

fn main() {
    println!("cargo::rustc-cfg=fuzzing");
}
