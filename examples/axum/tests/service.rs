use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use sliding_window_harness::{Server, wait_until};

struct Service {
    process: Child,
    address: String,
}

impl Service {
    fn start(server: &Server) -> Self {
        let mut program = Command::new(env!("CARGO_BIN_EXE_sliding-window-axum-example"));
        let mut process = program
            .args([&server.url(), "127.0.0.1:0", "60000"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let announcement = BufReader::new(process.stdout.as_mut().unwrap()).lines().next();
        let address = announcement.unwrap().unwrap().rsplit(' ').next().unwrap().into();
        Self { process, address }
    }

    fn request(&self, path: &str) -> BufReader<TcpStream> {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        BufReader::new(socket)
    }

    fn get(&self, path: &str) -> String {
        let mut response = String::new();
        self.request(path).read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn it_answers_429_with_redis_and_without() {
    let mut server = Server::start();
    let service = Service::start(&server);
    let exhaust = |limit: u64| {
        for remaining in (0..limit).rev() {
            let response = service.get("/");
            assert!(
                response.contains(" 200 ")
                    && response.contains(&format!("x-ratelimit-remaining: {remaining}")),
                "{response}"
            );
        }
        let response = service.get("/");
        assert!(response.contains(" 429 ") && response.contains("retry-after: "), "{response}");
        assert!(!response.contains("Hello"), "{response}");
    };
    exhaust(5);
    server.connect().run("SET ratelimit:{ip:127.0.0.1}:requests no-limiter");
    let response = service.get("/");
    assert!(response.contains(" 500 ") && !response.contains("Hello"), "{response}");
    server.kill();
    exhaust(2);
}

#[test]
fn a_stream_that_its_reader_abandons_is_charged_for_what_was_sent() {
    let server = Server::start();
    let service = Service::start(&server);
    let used = |name: &str| {
        let read = format!("SW.INFO ratelimit:{{ip:127.0.0.1}}:{name} 1/h RETURN used");
        server.connect().query::<(u64,)>(&read).0
    };
    let mut lines = service.request("/count").lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "2"));
    assert_eq!([used("lines"), used("streams")], [1000, 1]);
    let second = service.get("/count");
    assert!(second.contains(" 429 ") && !second.contains("retry-after"), "{second}");

    drop(lines);
    wait_until("the hold has ended", || used("streams") == 0);
    assert!((2..1000).contains(&used("lines")));
}
