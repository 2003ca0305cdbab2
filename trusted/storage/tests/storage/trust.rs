//! What the host, other programs and older software cannot do.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringfort_requests::Errno;
use ringfort_requests::storage::{Order, Refusal};
use ringfort_vault::{BLOCK, Root};

use crate::rig::{
    Answer, Client, FIRST, Files, O_RDWR, Rig, file_name, pattern, script, secret, store_name,
};

/// The folder and the root after program 1 has saved a file.
fn saved(files: Files, contents: &[u8]) -> (Files, Root) {
    let rig = Rig::over(files);
    let client = rig.start(1);
    client.save("balance", contents).unwrap();
    client.exit().unwrap();
    let (name, root) = rig.host.state().closed[0];
    assert_eq!(name, store_name(1));
    (rig.host.files(), root)
}

fn on(rig: &Rig, versions: u64) -> Client<'_> {
    rig.start_with(versions, |versions| secret(1, versions))
}

#[test]
fn a_program_has_only_its_own_names_even_if_the_host_gives_it_anothers_store() {
    let (mut files, _) = saved(Files::new(), b"100");
    let rig = Rig::over(files.clone());
    assert_eq!(rig.start(1).load("balance").unwrap(), b"100");
    assert_eq!(rig.start(2).load("balance"), Err(Errno::NOENT.into()));
    files.insert(file_name(2), files[&file_name(1)].clone());
    assert_eq!(Rig::over(files).start(2).load("balance"), Err(Refusal::Altered.into()));
}

#[test]
fn a_caller_that_has_not_greeted_gets_nothing_and_none_greets_twice() {
    let rig = Rig::over(saved(Files::new(), b"100").0);
    let client = rig.start(1);
    assert_eq!(Client { id: client.id + 1, ..client }.load("balance"), Err(Errno::PERM.into()));
    let hello = |protocol| client.order(Order::Hello { protocol, versions: FIRST }, &[]).map(drop);
    assert_eq!([hello(1), hello(2)], [Err(Errno::EXIST.into()), Err(Refusal::Newer.into())]);
    assert_eq!(client.load("balance").unwrap(), b"100");
}

#[test]
fn a_pin_catches_rollback_and_deletion_which_pass_without_one() {
    let (old, old_root) = saved(Files::new(), b"100");
    let (new, root) = saved(old.clone(), b"0");
    let unpinned: [Answer<Vec<u8>>; 3] =
        [Ok(b"0".into()), Ok(b"100".into()), Err(Errno::NOENT.into())];
    for (files, unpinned) in [new.clone(), old.clone(), Files::new()].into_iter().zip(unpinned) {
        assert_eq!(Rig::over(files.clone()).start(1).load("balance"), unpinned);
        let expected = if files == new { unpinned } else { Err(Refusal::RolledBack.into()) };
        let by_caller = Rig::over(files.clone());
        let client = by_caller.start(1);
        assert_eq!(client.pin(root), expected.clone().map(drop));
        assert_eq!(client.load("balance"), expected);
        let by_option = Rig::pinned(files.clone(), [(store_name(1), root)].into());
        assert_eq!(by_option.start(1).load("balance"), expected);
        assert!(by_caller.host.files() == files && by_option.host.files() == files);
    }
    // The host's pin does not stand in for the caller's, who may try another.
    let rig = Rig::pinned(old, [(store_name(1), old_root)].into());
    let client = rig.start(1);
    assert_eq!([client.pin(root), client.pin(old_root)], [Err(Refusal::RolledBack.into()), Ok(())]);
    assert_eq!(client.root(), Ok(old_root));
}

#[test]
fn a_pin_fails_while_another_caller_has_changes_that_no_root_names() {
    let (files, root) = saved(Files::new(), b"100");
    let rig = Rig::over(files);
    let paused = rig.start(1);
    assert_eq!([paused.pin(root), rig.start(1).pin(root)], [Ok(()); 2]);
    paused.remove("balance", 0).unwrap();
    assert_eq!(rig.start(1).pin(root), Err(Refusal::RolledBack.into()));
}

#[test]
fn an_exit_with_a_temporary_file_open_keeps_the_root() {
    let rig = Rig::over(saved(Files::new(), b"100").0);
    let client = rig.start(1);
    client.open("balance", O_RDWR, 3).unwrap();
    client.remove("balance", 0).unwrap();
    let root = client.root().unwrap();
    client.exit().unwrap();
    assert_eq!(Rig::over(rig.host.files()).start(1).pin(root), Ok(()));
}

#[test]
fn a_running_server_catches_rollback_between_two_callers() {
    let (old, _) = saved(Files::new(), b"100");
    let rig = Rig::over(old.clone());
    let first = rig.start(1);
    first.save("balance", b"0").unwrap();
    first.exit().unwrap();
    let new = rig.host.files();
    rig.host.replace(old);
    assert_eq!(rig.start(1).load("balance"), Err(Refusal::RolledBack.into()));
    rig.host.replace(new);
    assert_eq!(rig.start(1).load("balance").unwrap(), b"0");
}

#[test]
fn no_block_that_is_altered_or_put_back_gives_other_contents() {
    let (old, _) = saved(saved(Files::new(), &pattern(0, 9000)).0, &pattern(1, 9000));
    let (new, _) = saved(old.clone(), &pattern(2, 9000));
    let (name, mut caught) = (file_name(1), [0; 2]);
    for start in (0..new[&name].len()).step_by(BLOCK) {
        let [mut altered, mut mixed] = [new.clone(), new.clone()];
        altered.get_mut(&name).unwrap()[start + 100] ^= 1;
        // The old header would be the whole old store, which only a pin catches.
        if let Some(block) = old[&name].get(start..start + BLOCK).filter(|_| start != BLOCK) {
            mixed.get_mut(&name).unwrap()[start..][..BLOCK].copy_from_slice(block);
        }
        for (files, caught) in [altered, mixed].into_iter().zip(&mut caught) {
            let rig = Rig::over(files);
            let client = rig.start(1);
            if client.load("balance") != Ok(pattern(2, 9000)) {
                assert_eq!(client.make_folder("more"), Err(Refusal::Altered.into()));
                *caught += 1;
            }
        }
    }
    assert!(caught.iter().all(|&count| count >= 3), "{caught:?}");
}

#[test]
fn a_store_opens_after_an_upgrade_and_its_first_change_shuts_older_software_out() {
    for newer in [FIRST + 1, FIRST + 0x100] {
        let (files, root) = saved(Files::new(), b"100");
        let rig = Rig::over(files.clone());
        let client = on(&rig, newer);
        client.pin(root).unwrap();
        assert_eq!(client.load("balance").unwrap(), b"100");
        assert!(client.root() == Ok(root) && rig.host.files() == files);
        client.save("secret", b"new").unwrap();
        client.exit().unwrap();

        let mut files = rig.host.files();
        assert_eq!(on(&Rig::over(files.clone()), newer).load("balance").unwrap(), b"100");
        assert_eq!(on(&Rig::over(files.clone()), FIRST).load("secret"), Err(Refusal::Newer.into()));
        // The label only says which key to try.
        files.get_mut(&file_name(1)).unwrap()[10..12].fill(1);
        assert_eq!(on(&Rig::over(files), FIRST).load("secret"), Err(Refusal::Altered.into()));
    }
}

#[test]
fn older_software_cannot_join_a_newer_caller_by_claiming_its_versions() {
    let (rig, newer) = (Rig::over(Files::new()), FIRST + 1);
    on(&rig, newer).save("secret", b"new").unwrap();
    let liar = rig.start_with(newer, |versions| secret(1, versions.min(FIRST)));
    assert_eq!(liar.load("secret"), Err(Errno::BUSY.into()));
    assert_eq!(on(&rig, FIRST).load("secret"), Err(Errno::BUSY.into()));
    assert_eq!(on(&rig, newer).load("secret").unwrap(), b"new");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_requests_panic_the_server_or_spoil_a_store(
        script in prop::collection::vec(any::<u8>(), 0..6000),
    ) {
        let rig = Rig::over(Files::new());
        script::play(&rig, &script);
        Rig::over(rig.host.files()).start(1).root().unwrap();
    }
}
