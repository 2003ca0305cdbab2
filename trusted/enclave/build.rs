//! Links the runtime at its addresses.

fn main() {
    println!("cargo::rerun-if-changed=src/image/link.ld");
    println!("cargo::rustc-link-arg-bins=-T{}/src/image/link.ld", env!("CARGO_MANIFEST_DIR"));
}
