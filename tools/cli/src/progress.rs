//! A sign of life during long work. It shows only on a terminal, and leaves nothing behind.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(message: &'static str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let bar = ProgressBar::new_spinner()
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear)
            .with_message(message);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub fn replaying(&self, policy: impl std::fmt::Display) {
        self.0.set_message(format!("Replaying {policy}"));
    }
}
