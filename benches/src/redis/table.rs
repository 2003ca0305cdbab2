//! YCSB's table in Redis: a hash of ten 100-byte fields for each record, and a sorted set of keys.
//!
//! Requests are pipelined. The client knows what every field should hold, and checks every reply.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use redis::{Connection, Pipeline, Value, from_redis_value};

pub const FIELDS: usize = 10;
const FIELD_BYTES: usize = 100;
const INDEX: &str = "index";
const PIPELINE_DEPTH: usize = 100;

/// How often each field of a record has been updated.
type Versions = [u32; FIELDS];

/// The right reply to a request.
enum Expected {
    Added(usize),
    Record(usize, Versions),
    Keys(Range<usize>),
}

/// Records are numbered from zero, in the order of their insertion.
pub struct Table<'a> {
    connection: &'a mut Connection,
    records: Vec<Versions>,
    pipeline: Pipeline,
    expected: Vec<Expected>,
}

impl<'a> Table<'a> {
    pub fn new(connection: &'a mut Connection) -> Self {
        Self { connection, records: Vec::new(), pipeline: Pipeline::new(), expected: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn insert(&mut self) -> Result<()> {
        let id = self.len();
        self.records.push([0; FIELDS]);
        self.pipeline.cmd("HSET").arg(key(id));
        for index in 0..FIELDS {
            self.pipeline.arg(field(id, index, 0));
        }
        self.expect(Expected::Added(FIELDS))?;
        self.pipeline.zadd(INDEX, key(id), id);
        self.expect(Expected::Added(1))
    }

    pub fn read(&mut self, id: usize) -> Result<()> {
        self.pipeline.hgetall(key(id));
        self.expect(Expected::Record(id, self.records[id]))
    }

    pub fn update(&mut self, id: usize, index: usize) -> Result<()> {
        self.records[id][index] += 1;
        let (name, value) = field(id, index, self.records[id][index]);
        self.pipeline.hset(key(id), name, value);
        self.expect(Expected::Added(0))
    }

    /// Looks up at most `count` keys in the index, from `first` on, and reads their records.
    pub fn scan(&mut self, first: usize, count: usize) -> Result<()> {
        let mut ids = first..self.len().min(first + count);
        self.pipeline.zrangebyscore_limit(INDEX, first, "+inf", 0, count.try_into()?);
        self.expect(Expected::Keys(ids.clone()))?;
        ids.try_for_each(|id| self.read(id))
    }

    /// Sends the requests that are waiting, and checks their replies.
    pub fn flush(&mut self) -> Result<()> {
        if self.expected.is_empty() {
            return Ok(());
        }
        let replies: Vec<Value> = self.pipeline.query(self.connection)?;
        self.pipeline.clear();
        self.expected.drain(..).zip(replies).try_for_each(|(expected, reply)| expected.check(reply))
    }

    fn expect(&mut self, expected: Expected) -> Result<()> {
        self.expected.push(expected);
        if self.expected.len() < PIPELINE_DEPTH { Ok(()) } else { self.flush() }
    }
}

impl Expected {
    fn check(self, reply: Value) -> Result<()> {
        match self {
            Self::Added(count) => {
                let added: usize = from_redis_value(reply)?;
                ensure!(added == count, "a write added {added} entries, not {count}");
            }
            Self::Record(id, versions) => {
                let found: HashMap<String, String> = from_redis_value(reply)?;
                let right = (0..FIELDS).map(|index| field(id, index, versions[index])).collect();
                ensure!(found == right, "record {id} is wrong");
            }
            Self::Keys(ids) => {
                let found: Vec<String> = from_redis_value(reply)?;
                ensure!(ids.clone().map(key).eq(found), "the index is wrong in {ids:?}");
            }
        }
        Ok(())
    }
}

fn key(id: usize) -> String {
    format!("user{id}")
}

/// The name and the value of one field.
fn field(id: usize, index: usize, version: u32) -> (String, String) {
    let mut value = format!("{id}:{index}:{version}:");
    value += &"x".repeat(FIELD_BYTES - value.len());
    (format!("field{index}"), value)
}
