use std::ops::{Deref, DerefMut};

use redis::{Cmd, FromRedisValue, RedisResult, Value};

/// A command from a line of words.
pub fn command(line: &str) -> Cmd {
    let mut command = Cmd::new();
    for word in line.split_whitespace() {
        command.arg(word);
    }
    command
}

/// A connection that takes commands as lines, and panics on a reply that was not expected.
pub struct Connection(pub redis::Connection);

impl Connection {
    pub fn attempt<T: FromRedisValue>(&mut self, line: &str) -> RedisResult<T> {
        command(line).query(&mut self.0)
    }

    #[track_caller]
    pub fn query<T: FromRedisValue>(&mut self, line: &str) -> T {
        match self.attempt(line) {
            Ok(reply) => reply,
            Err(error) => panic!("{line}: {error}"),
        }
    }

    #[track_caller]
    pub fn run(&mut self, line: &str) {
        self.query::<Value>(line);
    }

    #[track_caller]
    pub fn int(&mut self, line: &str) -> i64 {
        self.query(line)
    }

    #[track_caller]
    pub fn text(&mut self, line: &str) -> String {
        self.query(line)
    }

    /// The error that the server replies with, code first.
    #[track_caller]
    pub fn error(&mut self, line: &str) -> String {
        match self.attempt::<Value>(line) {
            Ok(reply) => panic!("{line}: expected an error, got {reply:?}"),
            Err(error) => {
                format!("{} {}", error.code().expect("a reply"), error.detail().unwrap_or(""))
            }
        }
    }

    /// Sends `lines` in pipelines, and returns their replies.
    #[track_caller]
    pub fn pipeline<T: FromRedisValue>(
        &mut self,
        lines: impl IntoIterator<Item = String>,
    ) -> Vec<T> {
        let (mut lines, mut replies) = (lines.into_iter().peekable(), Vec::new());
        while lines.peek().is_some() {
            let mut pipeline = redis::pipe();
            for line in lines.by_ref().take(1000) {
                pipeline.add_command(command(&line));
            }
            replies.extend(pipeline.query::<Vec<T>>(&mut self.0).expect("a pipeline"));
        }
        replies
    }

    /// A field of `INFO section`.
    pub fn info(&mut self, section: &str, field: &str) -> Option<String> {
        let info = self.text(&format!("INFO {section}"));
        info.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    #[track_caller]
    pub fn info_number(&mut self, section: &str, field: &str) -> f64 {
        self.info(section, field).expect(field).parse().expect(field)
    }

    /// Loads a script and returns its SHA-1.
    pub fn load_script(&mut self, source: &str) -> String {
        command("SCRIPT LOAD").arg(source).query(&mut self.0).expect("the script loads")
    }
}

impl Deref for Connection {
    type Target = redis::Connection;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
