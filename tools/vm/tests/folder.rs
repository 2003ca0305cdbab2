//! A folder's way in and out, with a second folder standing for the guest's.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_guest::{CHUNK, Change, Survey};
use ringfort_vm::{BadChange, Changes, Error, Folder, Initramfs};
use tempfile::TempDir;
use walkdir::WalkDir;

const RAM: u64 = 128 << 20;
/// More than the steps of a file system's clock.
const TICK: Duration = Duration::from_millis(12);

/// The user's folder `ours`, and room beside it.
struct Desk(TempDir);

impl Desk {
    fn with(script: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.sh(".", "mkdir ours");
        desk.sh("ours", script);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sh(&self, folder: &str, script: &str) {
        let status =
            Command::new("sh").args(["-ec", script]).current_dir(self.path(folder)).status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn pack(&self) -> Result<Folder, Error> {
        let mut initramfs = Initramfs::new(RAM)?;
        let folder = Folder::pack(&self.path("ours"), &mut initramfs)?;
        initramfs.finish()?;
        Ok(folder)
    }

    /// The changes that `job` makes to a copy, and how many bytes of contents they send.
    fn changes(&self, job: impl FnOnce()) -> (Changes, usize) {
        self.sh(".", "cp -a ours theirs");
        let (folder, survey) = (self.pack().unwrap(), Survey::of(&self.path("theirs")).unwrap());
        let (digests, mut changes, mut sent) = (folder.digests(), Changes::to(folder, RAM), 0);
        thread::sleep(TICK);
        job();
        let take = |change: Change| {
            sent += if let Change::Bytes(bytes) = change { bytes.len() } else { 0 };
            changes.take(change).map_err(std::io::Error::other)
        };
        survey.changes(&digests, take).unwrap();
        (changes, sent)
    }

    /// Runs one script in the guest and another here meanwhile, and gives the troubles.
    fn race(&self, theirs: &str, ours: &str) -> Vec<String> {
        let (changes, _) = self.changes(|| self.sh("theirs", theirs));
        self.sh("ours", ours);
        changes.apply().unwrap().iter().map(ToString::to_string).collect()
    }

    /// Gives the words of a hostile guest.
    fn tell(&self, words: &[Change]) -> Result<Changes, BadChange> {
        let mut changes = Changes::to(self.pack().unwrap(), RAM);
        words.iter().try_for_each(|&word| changes.take(word))?;
        changes.check_whole().map(|()| changes)
    }

    /// Each path's mode, and its contents or target.
    fn listing(&self, folder: &str) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let root = self.path(folder);
        let describe = |path: &Path| {
            let target = fs::read_link(path).map(|it| it.as_os_str().as_bytes().to_vec());
            let contents = target.or_else(|_| fs::read(path)).unwrap_or_default();
            let mode = path.symlink_metadata().unwrap().mode();
            (path.strip_prefix(&root).unwrap().into(), (mode, contents))
        };
        WalkDir::new(&root)
            .min_depth(1)
            .into_iter()
            .map(|it| describe(it.unwrap().path()))
            .collect()
    }
}

const fn file(path: &[u8], size: u64) -> Change<'_> {
    Change::File { path, mode: 0o644, modified: Duration::ZERO, size }
}

#[derive(Clone, Debug)]
enum Step {
    Write(PathBuf, u8, usize),
    MakeFolder(PathBuf),
    Link(PathBuf),
    HardLink(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf),
    SetMode(PathBuf, u32),
    Remove(PathBuf),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let name = select(vec![&b"a"[..], b"a b,\n", b"\xff"]).prop_map(OsStr::from_bytes);
    let path = vec(name, 1..3).prop_map(PathBuf::from_iter).boxed();
    let (two, len) = ((path.clone(), path.clone()), select(&[0, 1, CHUNK, 2 * CHUNK + 3][..]));
    let step = prop_oneof![
        3 => (path.clone(), 0..3u8, len).prop_map(|(path, byte, len)| Step::Write(path, byte, len)),
        2 => path.clone().prop_map(Step::MakeFolder),
        1 => path.clone().prop_map(Step::Link),
        1 => two.clone().prop_map(|(from, to)| Step::HardLink(from, to)),
        2 => two.prop_map(|(from, to)| Step::Rename(from, to)),
        1 => (path.clone(), 0o700..0o1000u32).prop_map(|(path, mode)| Step::SetMode(path, mode)),
        2 => path.prop_map(Step::Remove),
    ];
    vec(step, 0..25)
}

/// A step that makes no sense where it comes does nothing.
fn perform(steps: &[Step], root: &Path) {
    let at = |path| root.join(path);
    for step in steps {
        _ = match step {
            Step::Write(path, byte, len) => fs::write(at(path), vec![*byte; *len]),
            Step::MakeFolder(path) => fs::create_dir_all(at(path)),
            Step::Link(path) => symlink("a", at(path)),
            Step::HardLink(from, to) => fs::hard_link(at(from), at(to)),
            Step::Rename(from, to) => fs::rename(at(from), at(to)),
            Step::SetMode(path, mode) => {
                fs::set_permissions(at(path), Permissions::from_mode(*mode))
            }
            Step::Remove(path) => {
                fs::remove_file(at(path)).or_else(|_| fs::remove_dir_all(at(path)))
            }
        };
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_folder_ends_as_the_guest_s_did(before in steps(), during in steps()) {
        let desk = Desk::with("");
        perform(&before, &desk.path("ours"));
        let (changes, _) = desk.changes(|| perform(&during, &desk.path("theirs")));
        let troubles = changes.apply().unwrap();
        prop_assert!(troubles.is_empty(), "{troubles:?}");
        prop_assert!(desk.listing("ours") == desk.listing("theirs"));
    }
}

#[test]
fn what_the_guest_did_not_touch_is_not_touched() {
    let desk = Desk::with("mkdir in; echo 1 > in/kept; echo 2 > changed; mkfifo pipe");
    let stamp = |name| {
        let found = desk.path(name).metadata().unwrap();
        (found.ino(), found.modified().unwrap(), found.ctime(), found.ctime_nsec())
    };
    let names = ["ours/in", "ours/in/kept", "ours/pipe"];
    let before = names.map(stamp);
    assert!(desk.race("cat in/kept >> changed; rm pipe; touch -d @86400 changed", "").is_empty());
    assert_eq!(names.map(stamp), before);
    assert_eq!(desk.read("ours/changed"), "2\n1\n");
    assert_eq!(desk.path("ours/changed").metadata().unwrap().mtime(), 86400);
}

#[test]
fn only_the_changed_chunk_of_a_renamed_file_is_sent() {
    let desk = Desk::with("head -c 1000000 /dev/urandom > old");
    let (changes, sent) = desk.changes(|| {
        desk.sh("theirs", "mv old new");
        let file = File::options().write(true).open(desk.path("theirs/new")).unwrap();
        file.write_all_at(b"a change", 500_000).unwrap();
    });
    assert_eq!(sent, CHUNK);
    changes.apply().unwrap();
    assert!(desk.listing("ours") == desk.listing("theirs"));
}

#[test]
fn neither_side_loses_what_both_have_changed() {
    let desk = Desk::with("mkdir gone doomed; touch both removed gone/inner both.from-vm-1");
    let troubles = desk.race(
        "echo theirs | tee both new gone/inner > /dev/null; rm -r removed doomed",
        "echo ours | tee both new removed doomed/late > /dev/null; rm -r gone",
    );
    for name in ["both", "new", "removed", "doomed/late"] {
        assert_eq!(desk.read(&format!("ours/{name}")), "ours\n");
    }
    for name in ["both.from-vm-2", "new.from-vm-1", "inner.from-vm-1"] {
        assert_eq!(desk.read(&format!("ours/{name}")), "theirs\n");
    }
    assert_eq!(troubles.len(), 5, "{troubles:#?}");
    let both = "both: it changed while the machine ran, so the machine's version is both.from-vm-2";
    assert!(troubles.iter().any(|trouble| trouble == both), "{troubles:#?}");
}

#[test]
fn only_links_that_stay_inside_come_out() {
    let desk = Desk::with("mkdir in; ln -s /etc theirs-too");
    let troubles = desk.race(
        "ln -s ../file in/good; ln -s . here; mkfifo pipe
        ln -s /etc/passwd absolute; ln -s ../../file in/high; ln -s here/.. sly",
        "",
    );
    let names: Vec<_> = desk.listing("ours").into_keys().collect();
    assert_eq!(names, ["here", "in", "in/good", "theirs-too"].map(Path::new));
    assert_eq!(troubles.len(), 4, "{troubles:#?}");
}

#[test]
fn nothing_is_written_through_a_link() {
    let desk =
        Desk::with("mkdir ../outside real; echo safe > ../outside/file; ln -s ../outside out");
    desk.sh("ours", "ln -s ../outside/file last; touch real/file");
    let before = desk.listing("outside");
    let changes = desk.tell(&[
        file(b"out/file", 0),
        file(b"out/new", 0),
        Change::Folder { path: b"out/folder", mode: 0o777 },
        file(b"last", 0),
        Change::Removed { path: b"real/file" },
    ]);
    desk.sh("ours", "rm -r real; ln -s ../outside real");
    assert_eq!(changes.unwrap().apply().unwrap().len(), 3);
    assert_eq!(desk.listing("outside"), before);
    // The control: the ordinary calls do go through.
    fs::write(desk.path("ours/out/new"), "").unwrap();
    assert_ne!(desk.listing("outside"), before);
}

#[test]
fn a_path_that_is_not_plain_is_refused() {
    let (desk, long_name, long_path) = (Desk::with(""), [b'x'; 256], b"x/".repeat(2048));
    let paths = ["", ".", "..", "../x", "/x", "a/../../x", "a//b", "a/", "./a", "a\0b"];
    for path in paths.map(str::as_bytes).into_iter().chain([&long_name[..], &long_path]) {
        for change in [file(path, 0), Change::Removed { path }, Change::Link { path, target: b"a" }]
        {
            assert!(matches!(desk.tell(&[change]), Err(BadChange::Path(_))), "{change:?}");
        }
    }
    assert!(desk.tell(&[file(b"..a/b..", 0)]).is_ok());
}

#[test]
fn sizes_are_not_believed() {
    let (desk, two) = (Desk::with(""), Change::Bytes(b"12"));
    assert!(desk.tell(&[file(b"a", 4), two, two]).is_ok());
    for words in [
        &[two][..],
        &[file(b"a", 1), two],
        &[file(b"a", 3), two],
        &[file(b"a", 3), two, file(b"b", 0)],
        &[file(b"a", 2), Change::Bytes(b""), two],
        &[file(b"a", 2), Change::Chunk(0)],
        &[file(b"a", 0), file(b"a", 0)],
    ] {
        assert_eq!(desk.tell(words).err(), Some(BadChange::Inconsistent), "{words:?}");
    }
    for size in [RAM, u64::MAX] {
        assert_eq!(desk.tell(&[file(b"a", size)]).err(), Some(BadChange::TooLarge(RAM)));
    }
}

#[test]
fn no_privilege_or_future_date_comes_out() {
    let desk = Desk::with("");
    let file = Change::File { path: b"a", mode: 0o6755, modified: Duration::MAX, size: 0 };
    desk.tell(&[file]).unwrap().apply().unwrap();
    let found = desk.path("ours/a").metadata().unwrap();
    assert_eq!(found.mode() & 0o7777, 0o755);
    assert!(found.modified().unwrap().elapsed().is_ok());
}

#[test]
fn a_folder_that_is_too_large_is_refused_unread() {
    let refusal = Desk::with("truncate -s 1T sparse").pack().unwrap_err().to_string();
    assert!(refusal.contains("more than 32 MiB"), "{refusal}");
}
