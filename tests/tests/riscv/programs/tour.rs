//! Uses Rust's standard library, and ends in a panic. It needs an empty current folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

fn main() -> io::Result<()> {
    println!(
        "{:?} {:?}",
        env::args().skip(1).map(|it| it.len()).collect::<Vec<_>>(),
        env::var("GREETING")
    );
    let mut counts = HashMap::<String, usize>::new();
    for line in io::stdin().lock().lines() {
        for word in line?.split_whitespace() {
            *counts.entry(word.into()).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort();
    println!("{counts:?}");

    let squares: Vec<u8> = (0..300_000u64).flat_map(|n| (n * n).to_le_bytes()).collect();
    fs::create_dir_all("one/two/three")?;
    fs::write("one/squares", &squares)?;
    println!("{} bytes copied", fs::copy("one/squares", "one/two/copy")?);
    let mut file = File::options().write(true).open("one/two/copy")?;
    file.lock()?;
    file.seek(SeekFrom::End(-8))?;
    file.write_all(b"the very end")?;
    file.sync_all()?;
    fs::rename("one/two/copy", "one/two/three/moved")?;
    let moved = fs::read(fs::canonicalize("one/../one/two/three/moved")?)?;
    println!("{} {}", moved.len(), moved.starts_with(&squares[..squares.len() - 8]));
    let names = fs::read_dir("one")?.map(|entry| Ok(entry?.path()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    for name in names {
        println!("{} {:?}", name.display(), fs::metadata(&name)?.permissions());
    }
    println!("{:?} {:?}", fs::remove_dir("one"), File::open("absent"));
    fs::remove_dir_all("one")?;
    println!("{:?}", fs::exists("one"));

    let start = Instant::now();
    thread::sleep(Duration::from_millis(10));
    thread::park_timeout(Duration::from_millis(10));
    println!("{}", start.elapsed() >= Duration::from_millis(20));

    // The usual message has the thread's number.
    panic::set_hook(Box::new(|info| eprintln!("panic: {:?}", info.payload_as_str())));
    println!("{}", panic::catch_unwind(|| panic!("caught")).is_err());
    panic!("not caught");
}
