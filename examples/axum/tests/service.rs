use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use sliding_window_harness::Server;

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn it_answers_429_with_redis_and_without() {
    let mut server = Server::start();
    let mut program = Command::new(env!("CARGO_BIN_EXE_sliding-window-axum-example"));
    let mut service = Service(
        program.args([&server.url(), "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap(),
    );
    let announcement =
        BufReader::new(service.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let get = || {
        let mut socket = TcpStream::connect(announcement.rsplit(' ').next().unwrap()).unwrap();
        let mut response = String::new();
        socket.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    };
    let exhaust = |limit: u64| {
        for remaining in (0..limit).rev() {
            let response = get();
            assert!(
                response.contains(" 200 ")
                    && response.contains(&format!("x-ratelimit-remaining: {remaining}")),
                "{response}"
            );
        }
        let response = get();
        assert!(response.contains(" 429 ") && response.contains("retry-after: "), "{response}");
        assert!(!response.contains("Hello"), "{response}");
    };
    exhaust(5);
    server.connect().run("SET http:127.0.0.1 no-limiter");
    let response = get();
    assert!(response.contains(" 500 ") && !response.contains("Hello"), "{response}");
    server.kill();
    exhaust(2);
}
