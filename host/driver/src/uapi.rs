//! The driver's structures and numbers. Its `uapi.h` describes them, and a test has the C compiler
//! compare the two.

/// The longest header that the driver can pass on.
pub const HEADER_ROOM: usize = 256;

/// The longest manifest.
pub const MANIFEST_ROOM: usize = 256;

/// The longest report that it can bring back.
pub const REPORT_ROOM: usize = 512;

/// The longest name of a server.
pub const NAME_ROOM: usize = 64;

const MAGIC: u32 = 0xB9;

/// The argument of an ioctl.
pub trait Request {
    /// The number of the ioctl.
    const NUMBER: libc::Ioctl;
}

#[repr(C)]
pub struct Create {
    pub limit: u64,
}

#[repr(C)]
pub struct Page {
    pub address: u64,
    pub source: u64,
    pub perm: u32,
    pub program: u32,
}

#[repr(C)]
pub struct Add {
    pub pages: u64,
    pub count: u64,
}

#[repr(C)]
pub struct Finish {
    pub runtime_entry: u64,
    pub program_entry: u64,
    pub header: [u8; HEADER_ROOM],
}

#[repr(C)]
pub struct Freeze {
    pub finish: Finish,
    pub manifest: [u8; MANIFEST_ROOM],
}

#[repr(C)]
pub struct Fork {
    pub template_fd: i32,
}

#[repr(C)]
pub struct Share {
    pub address: u64,
    pub count: u64,
}

#[repr(C)]
pub struct Run {
    pub stop: u64,
}

#[repr(C)]
pub struct Report {
    pub nonce: [u8; 32],
    pub report: [u8; REPORT_ROOM],
}

pub struct Stop;

#[repr(C)]
pub struct Name {
    pub length: u64,
    pub bytes: [u8; NAME_ROOM],
}

#[repr(C)]
pub struct Find {
    pub name: Name,
    pub id: u64,
}

pub struct OpenPort;

#[repr(C)]
pub struct MakeRelay {
    pub count: u64,
}

#[repr(C)]
pub struct GetRelay {
    pub count: u64,
}

#[repr(C)]
pub struct Exchange {
    pub server: u64,
    pub words: [u64; 4],
}

/// The state of the whole machine. Peaks count from when the driver was loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Figures {
    /// The memory that the host has donated to the monitor.
    pub secure_bytes: u64,
    /// The most that it has been.
    pub peak_secure_bytes: u64,
    /// The monitor, its metadata and the table area.
    pub fixed_bytes: u64,
    /// The enclaves that exist, with templates and the ports that have made a call.
    pub enclaves: u64,
    /// The most that have existed at once.
    pub peak_enclaves: u64,
}

macro_rules! requests {
    ($($name:ident = $direction:ident($number:literal),)*) => {
        $(impl Request for $name {
            const NUMBER: libc::Ioctl = libc::$direction::<Self>(MAGIC, $number);
        })*
    };
}

requests! {
    Create = _IOW(0),
    Add = _IOW(1),
    Finish = _IOW(2),
    Share = _IOW(3),
    Run = _IOR(4),
    Report = _IOWR(5),
    Figures = _IOR(6),
    Freeze = _IOW(7),
    Fork = _IOW(8),
    Name = _IOW(10),
    Find = _IOWR(11),
    MakeRelay = _IOW(13),
    GetRelay = _IOR(14),
    Exchange = _IOWR(15),
}

impl Request for Stop {
    const NUMBER: libc::Ioctl = libc::_IO(MAGIC, 9);
}

impl Request for OpenPort {
    const NUMBER: libc::Ioctl = libc::_IO(MAGIC, 12);
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;
    use std::process::Command;

    use super::*;

    type Claims = Vec<(String, u64)>;

    /// The size of each structure, and the place of each field.
    macro_rules! layouts {
        ($($name:ident { $($field:ident),* })*) => {{
            let mut claims = Claims::new();
            $(
                let tag = concat!("struct ringfort_", stringify!($name)).to_lowercase();
                claims.push((format!("sizeof({tag})"), size_of::<$name>() as u64));
                $(
                    let place = format!("__builtin_offsetof({tag}, {})", stringify!($field));
                    claims.push((place, offset_of!($name, $field) as u64));
                )*
            )*
            claims
        }};
    }

    /// The C compiler's complaints, if each expression should be its value plus `skew`.
    fn complaints(claims: &Claims, skew: u64) -> String {
        let assertion = |(expression, value): &(String, u64)| {
            format!("_Static_assert({expression} == {}ul, \"\");\n", value + skew)
        };
        let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        std::fs::write(&source, claims.iter().map(assertion).collect::<String>()).unwrap();
        let header = concat!(env!("CARGO_MANIFEST_DIR"), "/../linux/driver/uapi.h");
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-include", header]).arg(source.path());
        String::from_utf8(cc.output().unwrap().stderr).unwrap()
    }

    #[test]
    fn every_ioctl_and_layout_is_that_of_the_drivers_header() {
        let mut claims = layouts! {
            Create { limit }
            Page { address, source, perm, program }
            Add { pages, count }
            Finish { runtime_entry, program_entry, header }
            Freeze { finish, manifest }
            Fork { template_fd }
            Share { address, count }
            Run { stop }
            Report { nonce, report }
            Figures { secure_bytes, peak_secure_bytes, fixed_bytes, enclaves, peak_enclaves }
            Name { length, bytes }
            Find { name, id }
            Exchange { server, words }
        };
        let numbers = [
            ("CREATE", Create::NUMBER),
            ("ADD", Add::NUMBER),
            ("FINISH", Finish::NUMBER),
            ("SHARE", Share::NUMBER),
            ("RUN", Run::NUMBER),
            ("REPORT", Report::NUMBER),
            ("FIGURES", Figures::NUMBER),
            ("FREEZE", Freeze::NUMBER),
            ("FORK", Fork::NUMBER),
            ("STOP", Stop::NUMBER),
            ("PUBLISH", Name::NUMBER),
            ("FIND", Find::NUMBER),
            ("OPEN_PORT", OpenPort::NUMBER),
            ("MAKE_RELAY", MakeRelay::NUMBER),
            ("GET_RELAY", GetRelay::NUMBER),
            ("EXCHANGE", Exchange::NUMBER),
            ("RELAY_PAGES", ringfort_calls::SLOT_BYTES / ringfort_base::PAGE_SIZE),
        ];
        claims.extend(numbers.map(|(name, number)| (format!("RINGFORT_{name}"), number)));
        assert_eq!(complaints(&claims, 0), "");
        assert_eq!(complaints(&claims, 1).matches("error: static").count(), claims.len());
    }
}
