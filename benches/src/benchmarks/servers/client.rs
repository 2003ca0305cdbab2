//! A load of uniformly random keys, from one thread. Each connection has one request in flight, and
//! every value that comes back is checked.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub const VALUE_BYTES: usize = 1024;
/// 600 MB of values.
pub const KEYS: usize = 600_000_000 / VALUE_BYTES;

const CONNECTIONS: usize = 32;
/// Only the first loading sends several requests at once.
const LOADED_TOGETHER: usize = 64;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Redis,
    Memcached,
}

/// What is sent, and the only right answer.
#[derive(Default)]
struct Exchange {
    request: Vec<u8>,
    reply: Vec<u8>,
}

impl Exchange {
    fn add(&mut self, protocol: Protocol, key: usize, set: bool) -> Result<()> {
        let Self { request, reply } = self;
        let with_value = match (protocol, set) {
            (Protocol::Redis, true) => {
                reply.extend(b"+OK\r\n");
                write!(request, "*3\r\n$3\r\nSET\r\n$8\r\n{key:08}\r\n${VALUE_BYTES}\r\n")?;
                request
            }
            (Protocol::Redis, false) => {
                write!(request, "*2\r\n$3\r\nGET\r\n$8\r\n{key:08}\r\n")?;
                write!(reply, "${VALUE_BYTES}\r\n")?;
                reply
            }
            (Protocol::Memcached, true) => {
                reply.extend(b"STORED\r\n");
                write!(request, "set {key:08} 0 0 {VALUE_BYTES}\r\n")?;
                request
            }
            (Protocol::Memcached, false) => {
                write!(request, "get {key:08}\r\n")?;
                write!(reply, "VALUE {key:08} 0 {VALUE_BYTES}\r\n")?;
                reply
            }
        };
        with_value.extend(key.to_le_bytes().repeat(VALUE_BYTES / size_of::<usize>()));
        with_value.extend(b"\r\n");
        if protocol == Protocol::Memcached && !set {
            with_value.extend(b"END\r\n");
        }
        Ok(())
    }

    fn finish(&mut self, mut stream: &TcpStream) -> Result<()> {
        self.request.resize(self.reply.len(), 0);
        stream.read_exact(&mut self.request)?;
        ensure!(self.request == self.reply, "the server gave a wrong answer");
        self.request.clear();
        self.reply.clear();
        Ok(())
    }
}

pub struct Client {
    protocol: Protocol,
    connections: Vec<(TcpStream, Exchange)>,
    random: Xoshiro256PlusPlus,
}

impl Client {
    pub fn connect(protocol: Protocol, port: u16) -> Result<Self> {
        let connect = |_| {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            Ok((stream, Exchange::default()))
        };
        let connections = (0..CONNECTIONS).map(connect).collect::<Result<_>>()?;
        Ok(Self { protocol, connections, random: Xoshiro256PlusPlus::seed_from_u64(1) })
    }

    pub fn load(&mut self) -> Result<()> {
        let (stream, exchange) = &mut self.connections[0];
        for first in (0..KEYS).step_by(LOADED_TOGETHER) {
            for key in first..KEYS.min(first + LOADED_TOGETHER) {
                exchange.add(self.protocol, key, true)?;
            }
            stream.write_all(&exchange.request)?;
            exchange.finish(stream)?;
        }
        Ok(())
    }

    /// Returns how many requests were answered.
    pub fn drive(&mut self, share_of_sets: f64, duration: Duration) -> Result<usize> {
        let (end, mut answered) = (Instant::now() + duration, 0);
        loop {
            let more = Instant::now() < end;
            for (stream, exchange) in &mut self.connections {
                if !exchange.reply.is_empty() {
                    exchange.finish(stream)?;
                    answered += 1;
                }
                if more {
                    let set = self.random.random_bool(share_of_sets);
                    exchange.add(self.protocol, self.random.random_range(0..KEYS), set)?;
                    stream.write_all(&exchange.request)?;
                }
            }
            if !more {
                return Ok(answered);
            }
        }
    }
}
