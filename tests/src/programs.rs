//! Other people's programs, built from Debian's sources in their own way, and kept in the user's cache.
//!
//! There is one folder for each program, compiler and set of flags. It is built again when the
//! source, the recipe or any file of the compiler changes.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cache::{self, Key, Slot};
use crate::{Compiler, Launch, checkout, debian, prefix};

const PATIENCE: Duration = Duration::from_hours(2);
/// How much of a failed build's output is shown.
const LAST_LINES: usize = 60;

/// A program, and how to build it.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Recipe {
    name: &'static str,
    /// Debian's source packages. The first is unpacked at the top, and each other in a folder of
    /// its name.
    packages: &'static [&'static str],
    /// A script. It has `CC`, the caller's `FLAGS`, and a `make` that uses every core.
    script: &'static str,
}

/// Lua 5.4: `src/lua`.
pub const LUA: Recipe = Recipe {
    name: "lua",
    packages: &["lua5.4"],
    script: r#"make linux CC="$CC" MYCFLAGS="$FLAGS" MYLDFLAGS="$FLAGS""#,
};

/// zlib, static and shared, with its test programs.
///
/// `infcover` makes a wrong version by reading the byte before a string literal. That is undefined,
/// and stops any build with link-time optimisation; later releases of zlib pass `"!"`.
pub const ZLIB: Recipe = Recipe {
    name: "zlib",
    packages: &["zlib"],
    script: r#"
        sed -i 's/ZLIB_VERSION - 1/"!"/' test/infcover.c
        CFLAGS="-O2 $FLAGS" ./configure
        make all infcover"#,
};

/// SQLite's benchmark, `speedtest1`.
pub const SQLITE: Recipe = Recipe {
    name: "sqlite",
    packages: &["sqlite3"],
    script: r"
        ./configure --disable-shared --disable-readline --disable-tcl
        make sqlite3.c
        $CC -O2 $FLAGS -DSQLITE_OMIT_LOAD_EXTENSION -I. test/speedtest1.c sqlite3.c \
            -lm -o speedtest1",
};

/// SQLite's `sqlite3.c`, `sqlite3.h` and `shell.c`, with nothing compiled.
pub const SQLITE_AMALGAMATION: Recipe = Recipe {
    name: "sqlite-amalgamation",
    packages: &["sqlite3"],
    script: r"
        ./configure --disable-tcl
        make sqlite3.c shell.c",
};

/// SQLite's benchmark of blobs, `kvtest`.
pub const SQLITE_KVTEST: Recipe = Recipe {
    name: "sqlite-kvtest",
    packages: &["sqlite3"],
    script: r"
        CC=clang-19 ./configure --disable-tcl
        make sqlite3.c
        set -f
        $CC -O2 $FLAGS -DSQLITE_OMIT_LOAD_EXTENSION -I. test/kvtest.c sqlite3.c -lm -o kvtest",
};

/// SQLite's `testfixture`. It shares heap blocks with Tcl and zlib, so those are built the same way.
/// Tcl's own shell is slow to link, and is not needed.
pub const SQLITE_FIXTURE: Recipe = Recipe {
    name: "sqlite-fixture",
    packages: &["sqlite3", "tcl8.6", "zlib"],
    script: r#"
        top=$PWD
        export CFLAGS="-O2 $FLAGS" CPPFLAGS="-I$top/local/include" LDFLAGS="-L$top/local/lib"
        cd "$top/zlib"
        ./configure --static --prefix="$top/local"
        make install
        cd "$top/tcl8.6/unix"
        ./configure --disable-shared --prefix="$top/local"
        ln -s "$(command -v tclsh)" tclsh
        make -o tclsh binaries
        make -o tclsh -j1 install-binaries install-libraries install-headers
        cd "$top"
        ./configure --disable-shared --disable-readline --with-tcl="$top/local/lib"
        make testfixture"#,
};

/// Redis 7, unmodified: `src/redis-server` and its tools.
pub const REDIS: Recipe = Recipe {
    name: "redis",
    packages: &["redis"],
    script: r#"make CC="$CC" MALLOC=libc USE_SYSTEMD=no REDIS_CFLAGS="$FLAGS" REDIS_LDFLAGS="$FLAGS""#,
};

/// `memcached`, with one line edited so that its slabs are in `paged`.
pub const MEMCACHED: Recipe = Recipe {
    name: "memcached",
    packages: &["memcached"],
    script: r#"
        sed -i 's/ret = malloc(size);/ret = RINGFORT_IN(paged, malloc(size));/' slabs.c
        test "$(grep -c RINGFORT_IN slabs.c)" = 1
        CFLAGS="-O2 $FLAGS" ./configure --disable-coverage --disable-docs
        make CPPFLAGS='-include ringfort.h'"#,
};

/// Lua 5.4, static for RISC-V: `src/lua`. This recipe and the next two use the cross compiler.
pub const RISCV_LUA: Recipe = Recipe {
    name: "riscv-lua",
    packages: &["lua5.4"],
    script: r#"
        cross=riscv64-linux-gnu
        make posix CC=$cross-gcc AR="$cross-ar rc" RANLIB=$cross-ranlib MYLDFLAGS=-static"#,
};

/// SQLite's shell, static for RISC-V: `sqlite3`. It is optimised only lightly, to build sooner.
pub const RISCV_SQLITE: Recipe = Recipe {
    name: "riscv-sqlite",
    packages: &["sqlite3"],
    script: r"
        ./configure --disable-tcl
        make sqlite3.c shell.c
        riscv64-linux-gnu-gcc -Og -static shell.c sqlite3.c -lm -o sqlite3",
};

/// zlib's `minigzip`, static for RISC-V.
pub const RISCV_ZLIB: Recipe = Recipe {
    name: "riscv-zlib",
    packages: &["zlib"],
    script: r#"
        CC=riscv64-linux-gnu-gcc CHOST=riscv64-linux-gnu CFLAGS="-O2 -static" ./configure --static
        make minigzip"#,
};

/// A finished build. Nobody else can use or replace it while this value lives, and a second request
/// for it waits until then.
pub struct Built {
    /// How long the build took, if it was not in the cache.
    pub took: Option<Duration>,
    folder: PathBuf,
    _slot: Slot,
}

impl Built {
    /// The top of the source tree, in which the program was built.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Recipe {
    /// Builds the program, unless the cache has it. `flags` go to each compilation and link, after
    /// `-O2`, and hold no spaces.
    ///
    /// # Errors
    /// If the source cannot be fetched, or with the end of the output if it does not build.
    pub fn build(self, compiler: Compiler, flags: &[&str]) -> Result<Built> {
        self.build_unless(Slot::is_fresh, compiler, flags)
    }

    /// Builds the program even if the cache has it.
    ///
    /// # Errors
    /// As for [`Self::build`].
    pub fn rebuild(self, compiler: Compiler, flags: &[&str]) -> Result<Built> {
        self.build_unless(|_| false, compiler, flags)
    }

    fn build_unless(
        self,
        will_do: fn(&Slot) -> bool,
        compiler: Compiler,
        flags: &[&str],
    ) -> Result<Built> {
        let archives = self.packages.iter().map(|package| debian::upstream_archive(package));
        let archives = archives.collect::<Result<Vec<_>>>()?;
        let variant = Key::default().with((compiler, flags));
        let version = Launch::new(compiler.cc(), checkout()).arg("--version").run().ok();
        let mut key = variant.clone().with((self, &archives, version));
        for part in parts_of(compiler) {
            key = key.with_files(&part)?;
        }

        let home = cache::root()?.join(format!("program-{}-{variant}", self.name));
        let (slot, folder) = (Slot::lock(&home, &key)?, home.join("source"));
        let mut took = None;
        if !will_do(&slot) {
            slot.fill(|| {
                self.unpack(&archives, &folder)?;
                let start = Instant::now();
                self.run(compiler, flags, &folder)?;
                took = Some(start.elapsed());
                Ok(())
            })?;
        }
        Ok(Built { took, folder, _slot: slot })
    }

    fn unpack(self, archives: &[PathBuf], folder: &Path) -> Result<()> {
        for (index, (package, archive)) in self.packages.iter().zip(archives).enumerate() {
            let into = if index == 0 { folder.into() } else { folder.join(package) };
            std::fs::create_dir_all(&into)?;
            let tar = Launch::new("tar", &into).args(["--strip-components=1", "--no-same-owner"]);
            let tar = tar.arg("-xf").arg(archive).run();
            ensure!(tar.status.success(), "cannot unpack {package}: {}", tar.stderr);
        }
        Ok(())
    }

    fn run(self, compiler: Compiler, flags: &[&str], folder: &Path) -> Result<()> {
        let jobs = thread::available_parallelism().map_or(1, NonZero::get);
        let mut build = Launch::script(self.script, folder)
            .env("PATH", compiler.search_path())
            .env("CC", compiler.cc().file_name().unwrap_or_default())
            .env("FLAGS", flags.join(" "))
            .env("MAKEFLAGS", format!("-j{jobs}"));
        if compiler == Compiler::Plain {
            build = build.env("CPATH", checkout().join("include"));
        }
        let run = build.patience(PATIENCE).run();
        let log = folder.with_file_name("build.log");
        std::fs::write(&log, &run.stdout)?;
        let lines: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).collect();
        let end = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        ensure!(
            run.status.success(),
            "{} does not build; {} ends:\n{end}",
            self.name,
            log.display()
        );
        Ok(())
    }
}

/// The files of ours that go into a build.
fn parts_of(compiler: Compiler) -> Vec<PathBuf> {
    match compiler {
        Compiler::Plain => vec![checkout().join("include/ringfort.h")],
        Compiler::Ringfort => {
            ["ld.lld", "pass-19.so", "libringfort.a", "cxx", "include/ringfort.h"]
                .map(|part| prefix().join("lib/ringfort").join(part))
                .into()
        }
    }
}
