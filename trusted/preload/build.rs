//! The linker's flags for the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_STANDALONE").is_some() {
        // Without `std`, nothing else asks for glibc. `defs` makes a missing symbol an error here,
        // and `nodelete` keeps the library for as long as its blocks and handlers may be in use.
        println!("cargo::rustc-link-lib=c");
        println!("cargo::rustc-link-arg=-Wl,-z,defs,-z,nodelete,-soname,libringfort-preload.so");
    }
}
