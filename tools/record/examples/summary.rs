//! Records a command and prints its peaks beside the kernel's own figure:
//! `cargo run --release -p ringfort-record --example summary -- [--read] CMD...`.

use std::process::ExitCode;

use ringfort_record::{Options, ScanMethod, record};

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1).peekable();
    let scan = words.next_if_eq("--read").map_or(ScanMethod::Ioctl, |_| ScanMethod::Read);
    match record(&words.collect::<Vec<_>>(), &Options { scan, ..Options::default() }) {
        Ok(run) => {
            let (recording, kernel) = (run.recording, run.kernel_peak_anonymous);
            run.blind_spots.iter().for_each(|spot| eprintln!("{spot}"));
            eprintln!("{:?} after {} events", recording.outcome, recording.entries.len());
            eprintln!("{:?}, kernel {kernel:?}", recording.peaks());
            ExitCode::from(recording.outcome.status())
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
