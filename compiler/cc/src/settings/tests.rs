use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Reads flags, each less its prefix. Every file holds `file`.
fn read(flags: &[&str], file: &str) -> Result<Settings> {
    let flags: Vec<_> = flags.iter().map(|flag| format!("{FLAG_PREFIX}-{flag}").into()).collect();
    let file = file.to_owned();
    Settings::with_reader(&flags, Box::new(move |_| Ok(file.clone().into())))
}

fn flags(flags: &[&str]) -> Settings {
    read(flags, "").unwrap()
}

fn config(text: &str) -> Result<Settings> {
    read(&["config=etc/r.toml"], text)
}

#[test]
fn flags_that_concern_only_the_link_set_no_policy() {
    assert_eq!(flags(&["report=none", "freestanding", "config=empty.toml"]).policy, None);
}

#[test]
fn the_policy_serialises_as_the_pass_reads_it() {
    let settings =
        flags(&["heap=paged:1K-", "files=*.db", "options=cache=8M", "lock-options", "disable=tlb"]);
    let mut policy = serde_json::to_value(settings.policy).unwrap();
    let stacked = json!({
        "name": "oram_paged", "symbol": "ringfort_store_oram", "direct": true, "page_size": 4096,
        "options": "", "settings": "circuit", "over": "paged", "oblivious": true,
        "file_backed": false, "format": null,
    });
    assert_eq!(policy["stores"].take()[2], stacked);
    let expected = json!({
        "stores": null,
        "heap": [{ "least": 1024, "most": i64::MAX, "store": "paged" }],
        "files": [{ "store": "file", "pattern": "*.db" }],
        "options": "cache=8M", "options_locked": true, "disable": ["tlb"],
    });
    assert_eq!(policy, expected);
}

#[test]
fn a_pattern_is_the_same_however_it_is_given() {
    let plain = flags(&["files=*.db", "files=/srv/*"]);
    assert_eq!(flags(&["files= /srv/* ", "files='*.db'", "files=\"*.db\""]), plain);
    assert_eq!(config("files = ['/srv/*', '*.db']").unwrap(), plain);
    assert_eq!(config("files = '*.db'\n[stores.file]\nfiles = '/srv/*'").unwrap(), plain);
}

#[test]
fn an_oram_gets_its_algorithm_and_stash_as_settings() {
    let text = "[stores.a]\nstash = 3\nalgorithm = ' Path'\nkind = 'oram'\npage_size = 64\nover = 'z'\n\
                [stores.z]\nkind = 'cached'\nover = 'paged'";
    let store = &config(text).unwrap().policy.unwrap().stores[0];
    assert_eq!((&*store.settings, store.page_size), ("path 3", 64));
    assert_eq!(store.over.as_deref(), Some("z"));
}

#[test]
fn a_users_format_is_served_by_the_file_store() {
    let Settings { policy, code, .. } =
        config("[stores.a]\nkind = 'format'\nfiles = '*.z'\nsources = 'a.c'").unwrap();
    let store = &policy.unwrap().stores[0];
    assert_eq!(store.symbol, "ringfort_store_file");
    assert_eq!(store.format.as_deref(), Some("ringfort_format_a"));
    assert_eq!(code[0].symbol, "ringfort_format_a");
}

#[test]
fn spelling_order_and_repetition_do_not_change_the_policy() {
    let plain =
        ["heap=paged:0-100", "heap=paged:1024-10240", "options=cache=1M", "disable=loops,tlb"];
    let loose = [
        "disable=TLB, loops",
        "heap= paged : 1 KiB - 10k",
        "options= cache=1M,",
        "heap=paged:-100B",
    ];
    assert_eq!(flags(&[loose, loose].concat()), flags(&plain));
}

#[test]
fn the_file_says_what_flags_say_however_it_is_saved() {
    let same =
        ["heap=paged:1K-10K", "options=cache=1M", "lock-options", "page-size=512", "report=all"];
    let text = "heap = ['paged:1K-10K'] # why\noptions = 'cache=1M'\nlock_options = true\n\
                report = 'all'\n[stores.paged]\npage_size = 512\n";
    let dotted = text.replace("[stores.paged]\n", "stores.paged.");
    let inline =
        text.replace("[stores.paged]\npage_size = 512", "stores={paged={page_size='.5k'}}");
    for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")), dotted, inline] {
        assert_eq!(config(&text).unwrap(), flags(&same), "{text}");
    }
}

#[test]
fn a_flag_wins_over_the_file_wherever_it_stands() {
    let file = "options = 'cache=1M'\n[stores.paged]\npage_size = '8K'\n[stores.b]\nkind = 'paged'";
    let settings = read(&["page-size=1K", "options=cache=2M", "heap=b", "config=r.toml"], file);
    let policy = settings.unwrap().policy.unwrap();
    let paged = policy.stores.iter().filter(|store| store.symbol.ends_with("paged"));
    let stores: Vec<_> = paged.map(|s| (&*s.name, &*s.symbol, s.page_size)).collect();
    assert_eq!(
        stores,
        [("b", "ringfort_store_paged", 4096), ("paged", "ringfort_store_paged", 1024)]
    );
    assert_eq!(policy.options, "cache=1M,cache=2M");
}

#[test]
fn a_users_store_has_its_own_symbol_and_code() {
    let text = "[stores.z]\nkind = 'direct'\nprefetch = 0\ncache = '1M'\nsources = 'z.c'\nlibraries = ['-lm']";
    let Settings { policy, code, .. } = config(text).unwrap();
    let store = policy.unwrap().stores.pop().unwrap();
    assert_eq!((&*store.symbol, store.direct), ("ringfort_store_z", true));
    assert_eq!(store.options, "cache=1M,prefetch=0");
    assert_eq!(code[0].folder.join(&code[0].sources[0]), Path::new("etc/z.c"));
    assert_eq!(code[0].libraries, ["m"]);
}

#[test]
fn a_bad_flag_is_named_with_its_fault() {
    for (flag, fault) in [
        ("heap", "as in -fringfort-heap=paged"),
        ("config=", "expected a value"),
        ("lock-options=no", "takes no value"),
        ("page_size=4K", "did you mean `-fringfort-page-size`?"),
        ("quickly", "unknown flag `-fringfort-quickly`; the choices are"),
        ("files=", "as in -fringfort-files='*.db'"),
        ("files=' '", "expected a pattern"),
        ("files=a\nb", "line break"),
        ("files=*.db,*.log", "each pattern on its own"),
        ("files=data/*.db", "start it with / or */"),
        ("files=/data/", "as in /data/*"),
        ("files=/data/../*", "would match none"),
        ("files=*.db;*.log", "each pattern on its own"),
        ("heap=file", "cannot hold the heap"),
        ("heap=Paged", "did you mean `paged`?"),
        ("heap=disk", "unknown store `disk`; the choices are: file, oram, oram_paged, paged"),
        ("heap=:1-2", "expected the name of a store"),
        ("heap=paged:4K", "such as 1K-10K"),
        ("heap=paged:1K..2K", "such as 1K-10K"),
        ("heap=paged:1X-", "`1X`: the unit"),
        ("heap=paged:1,000-", "without commas"),
        ("heap=paged:2K-1K", "reversed"),
        ("page-size=256", "from 512 to 64M"),
        ("page-size=128M", "from 512 to 64M"),
        ("page-size=12K", "power of two"),
        ("options=cipher=rot13", "`cipher=rot13`"),
        ("report=al", "did you mean `all`?"),
        ("disable=loops,tbl", "did you mean `tlb`?"),
    ] {
        let message = format!("{:#}", read(&[flag], "").unwrap_err());
        assert!(message.contains(fault), "{flag}: {message}");
    }
    assert!(read(&["config=a", "config=b"], "").unwrap_err().to_string().contains("a and b"));
}

#[test]
fn a_bad_config_is_named_with_its_line_and_its_fault() {
    for (text, line, fault) in [
        ("\nheap = paged", 2, "quote"),
        ("heap = 'paged'\nheap = 'paged'", 2, "duplicate"),
        ("heaps = 'paged'", 1, "did you mean `heap`?"),
        ("[store.paged]", 1, "did you mean `stores`?"),
        ("heap = [\n'paged:-1K',\n'paged:1K-']", 3, "both take allocations of 1024 bytes"),
        ("heap = [\n1]", 2, "expected text"),
        ("lock_options = 'true'", 1, "expected true or false"),
        ("[options]\ncache = '1M'", 1, "expected text in quotes"),
        ("page_size = 512", 1, "belongs in a store's table"),
        ("[stores.paged]\nheap = 'paged'", 2, "belongs at the top"),
        ("[[stores]]", 1, "expected a table"),
        ("\n[stores.pagd]", 2, "needs a `kind`"),
        ("[stores.paged]\nkind = 'direct'", 1, "built-in store's name"),
        ("[stores.a-b]\nkind = 'paged'", 1, "C identifier"),
        ("[stores.a]\nknid = 'paged'", 2, "did you mean `kind`?"),
        ("[stores.a]\nkind = 'cache'", 2, "did you mean `cached`?"),
        ("[stores.paged]\nsources = 'a.c'", 2, "only a store of kind"),
        ("[stores.paged]\nalgorithm = 'path'", 2, "kind `oram` or `oram_paged`"),
        ("[stores.paged]\nfiles = '*'", 2, "kind `file` or `format`"),
        ("[stores.file]\npage_size = 512", 2, "only a store of kind"),
        ("[stores.oram]\nalgorithm = 'circut'", 2, "did you mean `circuit`?"),
        ("[stores.oram]\npage_size = 32", 2, "from 64 to 64K"),
        ("[stores.oram]\nstash = 0", 2, "from 1 to 32"),
        ("[stores.oram]\ncache = '1M'", 1, "an ORAM has no cache"),
        ("[stores.oram]\nover = 'pagde'", 2, "did you mean `paged`?"),
        ("[stores.a]\nkind = 'paged'\nover = 'oram'", 3, "`a` is a cache above an ORAM"),
        (
            "[stores.a]\nkind = 'cached'\nover = 'b'\n[stores.b]\nkind = 'direct'\nover = 'oram_paged'",
            3,
            "a over b over oram_paged: `a` is a cache above an ORAM",
        ),
        ("[stores.paged]\nover = 'paged'", 2, "stacked on itself"),
        ("[stores.oram]\nover = 'a'\n[stores.a]\nkind = 'oram'\nover = 'oram'", 2, "on itself"),
        ("[stores.oram]\nover = 'file'", 2, "cannot be in a stack"),
        ("[stores.file]\nover = 'paged'", 2, "cannot be in a stack"),
        ("files = '*'\n[stores.a]\nkind = 'file'\nfiles = '*'", 1, "`a` has this pattern too"),
        ("[stores.paged]\ncache = 64", 2, "add a unit"),
        ("[stores.paged]\ncache = '1M,prefetch=1'", 2, "one value"),
        ("[stores.a]\nkind = 'direct'\nsettings = \"\\u0000\"", 3, "null"),
    ] {
        let message = format!("{:#}", config(text).unwrap_err());
        let is_placed = message.starts_with(&format!("etc/r.toml:{line}: "));
        assert!(is_placed && message.contains(fault), "{text}: {message}");
    }
    assert!(config("h\0e\0").unwrap_err().to_string().contains("not UTF-8"));
}

#[test]
fn the_help_lists_every_flag() {
    let message = read(&["?"], "").unwrap_err().to_string();
    for flag in message.split_once("the choices are: ").unwrap().1.split(", ") {
        assert!(include_str!("../help.txt").contains(flag), "{flag}");
    }
}

proptest! {
    #[test]
    fn rules_are_accepted_exactly_if_no_size_has_two(ranges in vec((0..24u64, 0..24u64), 1..4)) {
        let rules: Vec<_> = ranges.iter().map(|(a, b)| format!("heap=paged:{a}-{b}")).collect();
        let distinct: BTreeSet<_> = ranges.iter().collect();
        let takers = |size| distinct.iter().filter(|(a, b)| (*a..=*b).contains(&size)).count();
        let sound = ranges.iter().all(|(a, b)| a <= b) && (0..24).all(|size| takers(size) <= 1);
        let rules: Vec<_> = rules.iter().map(String::as_str).collect();
        prop_assert_eq!(read(&rules, "").is_ok(), sound);
    }
}
