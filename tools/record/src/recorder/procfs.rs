//! What `/proc` says of a process that has just been loaded. No path leaves this module.

use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use nix::unistd::Pid;
use ringfort_base::{Page, PageRange, Pages, Perm};

use super::call::page_after;
use crate::event::ADDRESS_END;
use crate::{Backing, Mapping};

/// A name in a file of `/proc` may be any bytes.
fn read(tid: Pid, file: &str) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(format!("/proc/{tid}/{file}"))?).into_owned())
}

/// The last part of `path`, in a form that is safe to print.
pub fn file_name(path: &OsStr) -> String {
    let name = Path::new(path).file_name().unwrap_or_default();
    name.to_string_lossy().replace(char::is_control, "?")
}

/// The file name of the executable, or the kernel's short form of it if the file is hidden.
pub fn program_name(pid: Pid) -> String {
    let path = fs::read_link(format!("/proc/{pid}/exe"))
        .or_else(|_| read(pid, "comm").map(|name| name.trim_end().into()));
    file_name(path.unwrap_or_default().as_os_str()).trim_end_matches(" (deleted)").to_owned()
}

/// The soft limit on the stack, if there is one that an address space could reach.
pub fn stack_limit(pid: Pid) -> Option<Pages> {
    let limits = read(pid, "limits").ok()?;
    let values = limits.lines().find_map(|line| line.strip_prefix("Max stack size"))?;
    let limit = Pages::holding(values.split_whitespace().next()?.parse().ok()?);
    (limit <= ADDRESS_END - Page(0)).then_some(limit)
}

/// Where the heap starts: `start_brk`, which is field 47 of `stat` and zero if it is hidden.
pub fn heap_start(pid: Pid) -> Option<Page> {
    let stat = read(pid, "stat").ok()?;
    // The second field is the name, in brackets, and may itself hold spaces and brackets.
    let (_, from_third) = stat.rsplit_once(')')?;
    let address = from_third.split_whitespace().nth(47 - 3)?.parse().ok()?;
    (address != 0).then(|| page_after(address))
}

/// The mappings, without those that the kernel lends to every process, such as the vDSO.
pub fn mappings(tid: Pid) -> Vec<(PageRange, Mapping)> {
    read(tid, "maps").unwrap_or_default().lines().filter_map(parse_mapping).collect()
}

fn parse_mapping(line: &str) -> Option<(PageRange, Mapping)> {
    let mut fields = line.split_whitespace();
    let (start, end) = fields.next()?.split_once('-')?;
    let page = |hex| u64::from_str_radix(hex, 16).ok().map(Page::containing);
    let range = PageRange::new(page(start)?, page(end)?);
    let mode = fields.next()?;
    let backing = match fields.nth(3) {
        None => Backing::Anonymous,
        Some("[heap]") => Backing::Brk,
        Some("[stack]") => Backing::MainStack,
        Some(name) if name.starts_with('[') => return None,
        Some(_) => Backing::File,
    };
    let letters = [('r', Perm::READ), ('w', Perm::WRITE), ('x', Perm::EXEC)];
    let perm = letters.iter().filter(|(it, _)| mode.contains(*it)).map(|&(_, bit)| bit).collect();
    Some((range, Mapping { backing, perm, shared: mode.ends_with('s'), no_reserve: false }))
}
