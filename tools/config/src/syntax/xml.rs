//! The children of `<EnclaveConfiguration>`. Each holds text, and has no attributes.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Entry, Fault, Item, Place, child, neighbours};
use crate::text::{indentation, line_end, newline, range_of};

const ROOT: &str = "EnclaveConfiguration";

pub fn read(text: &str) -> Result<Vec<Entry>, Fault> {
    let mut parser = Parser { text, reader: Reader::from_str(text) };
    parser.reader.config_mut().expand_empty_elements = true;
    let mut entries = Vec::new();
    let mut open = false;
    loop {
        let at = parser.offset();
        match parser.next()? {
            Event::Start(tag) if open => parser.element(&tag, at, &mut entries)?,
            Event::Start(tag) if entries.is_empty() && name(text, &tag, at) == ROOT => {
                let span = at..parser.offset();
                entries.push(Entry::new(String::new(), Item::Enclosed, 0, span.clone(), span)?);
                open = true;
            }
            Event::Start(_) => return Err(Fault::new(at, format!("expected one root, <{ROOT}>"))),
            Event::End(_) => open = false,
            Event::Text(_) => {
                let stray = text[at..parser.offset()].trim();
                if !stray.is_empty() {
                    return Err(Fault::new(range_of(text, stray).start, "text outside an element"));
                }
            }
            Event::Eof if entries.is_empty() => {
                return Err(Fault::new(0, format!("expected <{ROOT}>")));
            }
            Event::Eof if open => {
                return Err(Fault::new(text.trim_end().len(), format!("expected </{ROOT}>")));
            }
            Event::Eof => return Ok(entries),
            _ => {}
        }
    }
}

/// The name of the `tag` that starts at `at`.
fn name<'a>(text: &'a str, tag: &BytesStart, at: usize) -> &'a str {
    &text[at + 1..][..tag.name().as_ref().len()]
}

struct Parser<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
}

impl<'a> Parser<'a> {
    fn offset(&self) -> usize {
        self.reader.buffer_position() as usize
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        self.reader.read_event().map_err(|error| {
            Fault::new(self.reader.error_position() as usize, format!("bad XML: {error}"))
        })
    }

    /// Reads the rest of an element whose `tag` started at `start`.
    fn element(
        &mut self,
        tag: &BytesStart,
        start: usize,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Fault> {
        let key = child("", name(self.text, tag, start));
        let opening = start..self.offset();
        if tag.attributes().next().is_some() {
            return Err(Fault::new(start, format!("the signer allows no attributes on <{key}>")));
        }
        let mut value = None;
        loop {
            let at = self.offset();
            let event = self.next()?;
            // The signer skips space before a number, but not after it.
            let content = self.text[at..self.offset()].trim_start();
            match event {
                Event::End(_) => break,
                Event::Comment(_) => {}
                Event::Text(_) if content.is_empty() => {}
                Event::Text(_) if value.is_none() => value = Some(content),
                _ => {
                    let cause = format!("<{key}> must hold just a number, and then be closed");
                    return Err(Fault::new(start, cause));
                }
            }
        }
        let (item, span) = match value {
            Some(value) => (Item::Text(value.into()), range_of(self.text, value)),
            None => (Item::Text(String::new()), opening.end..opening.end),
        };
        let entry = Entry::new(key, item, 0, opening, span)?;
        entries.push(Entry { end: self.offset(), ..entry });
        Ok(())
    }
}

/// On a line of its own if its neighbour has one, and then after that line's comment.
pub fn place(text: &str, entries: &[Entry], key: &str) -> Option<Place> {
    let (neighbour, step) = match neighbours(entries, "", key).first() {
        Some(neighbour) => (*neighbour, ""),
        None => (entries.first().filter(|root| !text[..root.end].ends_with("/>"))?, "  "),
    };
    let (open, close) = (format!("<{key}>"), format!("</{key}>"));
    let end = line_end(text, neighbour.end);
    let rest = text[neighbour.end..end].trim();
    let is_comment = rest.starts_with("<!--") && rest.find("-->") == Some(rest.len() - 3);
    if !rest.is_empty() && !is_comment {
        return Some(Place::new(neighbour.end, open, close));
    }
    let margin = [newline(text, end), indentation(text, neighbour.name.start), step].concat();
    Some(Place::new(end, margin + &open, close))
}
