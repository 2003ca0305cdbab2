//! The plugin that `ringfort tree compare` loads into QEMU's user-mode emulator.
//!
//! Each thread of the program has a core of its own, and sends its misses to the model. Threads
//! share no lock, so a fork can leave none held.
//!
//! Internal to Ringfort: this crate is unpublished and its interface may change.

mod calls;
mod channel;
mod exec;
mod qemu;
mod thread;

use std::path::PathBuf;
use std::sync::OnceLock;

use ringfort_tree_trace::Setup;

/// What is fixed when QEMU loads the plugin.
struct Plugin {
    setup: Setup,
    calls: &'static calls::Numbers,
    /// The emulator's own file.
    qemu: PathBuf,
}

static PLUGIN: OnceLock<Plugin> = OnceLock::new();

fn plugin() -> &'static Plugin {
    PLUGIN.get().expect("QEMU installs a plugin before it calls it")
}
