//! What the clients of all tests have logged.

use std::io;
use std::sync::{Mutex, Once};

use sliding_window_harness::Server;

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Writer;

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn capture() {
    static START: Once = Once::new();
    START.call_once(|| tracing_subscriber::fmt().with_writer(|| Writer).init());
}

pub fn address(server: &Server) -> String {
    format!("127.0.0.1:{}", server.port)
}

/// The lines about one server.
pub fn logged(server: &Server) -> Vec<String> {
    let (log, field) = (LOG.lock().unwrap(), format!("server={} ", address(server)));
    let log = String::from_utf8_lossy(&log).replace('"', "");
    log.lines().filter(|line| line.contains(&field)).map(String::from).collect()
}
