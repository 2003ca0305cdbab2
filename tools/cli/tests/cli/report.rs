//! `tune --html`, in a real browser.

use crate::browser::{Browser, Visit};
use crate::support::{Desk, MANIFEST};

const PROGRAM: &str = "<script>alert(\"x\")<b>'&";
const CONFIG: &str = "<img src=x.png>\n\".manifest";

#[test]
fn the_report_loads_nothing_fits_any_screen_and_keeps_names_as_text() {
    let desk = Desk::new();
    std::fs::copy(desk.path("scenes"), desk.path(PROGRAM)).unwrap();
    desk.write(
        CONFIG,
        MANIFEST.replace("debug = true", "debug = true # </pre><script>alert(1)</script>"),
    );
    let program = format!("./{PROGRAM}");
    let tune = ["tune", "--html", "report.html", "--config", CONFIG, "--", &program, "grow", "64"];
    desk.run_words(&tune).exits(0);

    let mut browser = Browser::start();
    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1280, "light"), (340, "dark")] {
        assert_eq!(browser.open(&desk.path("report.html"), width, scheme), Visit::default());
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.evaluate("document.querySelectorAll('script, img, b').length"), 0);
    assert!(browser.evaluate("document.querySelectorAll('polyline').length").as_u64() >= Some(5));
    let text = browser.evaluate("document.body.innerText");
    for part in [PROGRAM, "<img src=x.png>", "</pre><script>", "realloc-copy", "+sgx."] {
        assert!(text.as_str().unwrap().contains(part), "{part}");
    }

    // The control: a page that does load something is caught, with and without the page's policy.
    desk.write("guarded.html", desk.read("report.html").replace("<main>", "<main><img src=x.png>"));
    assert!(!browser.open(&desk.path("guarded.html"), 800, "light").console.is_empty());
    desk.write("open.html", "<img src=x.png>");
    assert_eq!(browser.open(&desk.path("open.html"), 800, "light").requests.len(), 1);
}

#[test]
fn every_chart_has_finite_positions_even_for_a_run_of_no_length() {
    let desk = Desk::new();
    desk.write("gdb.log", "[Peak stack used]: 0 KB\n[Peak heap used]: 0 KB\n");
    for runs in ["--emmt gdb.log", "--runtime occlum -- true", "--runtime ego -- true"] {
        let page = desk.run(&format!("tune --html - {runs}")).exits(0).shows("<polyline").out;
        assert!(
            !["NaN", "inf", ":none%", ":None%"]
                .iter()
                .any(|bad| page.replace("exinfo", "").contains(bad))
        );
    }
}
