//! The Unix socket through which users ask for their failures. The kernel says who asks.
//!
//! A question is a line of JSON. So is the answer, which the profile of a single failure may follow.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{At, Error, Store, Stored};

const SOCKET_VARIABLE: &str = "NAVEL_MONITOR_SOCKET";
const FORMAT: u32 = 1;
const MOST_LISTED: usize = 100;
const QUESTION_BYTES: u64 = 1 << 10;
const ANSWER_BYTES: u64 = 256 << 20;
/// How long the monitor waits for a user, and a user for the monitor.
const SERVER_PATIENCE: Duration = Duration::from_secs(10);
const CLIENT_PATIENCE: Duration = Duration::from_secs(60);
const MOST_PER_USER: usize = 8;
const MOST_CONNECTIONS: usize = 256;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    Last,
    List,
    Id(u64),
}

#[derive(Default)]
pub struct Answer {
    /// The newest first.
    pub failures: Vec<Stored>,
    /// The bytes of a profile, or none.
    pub profile: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Message<T> {
    format: u32,
    body: T,
}

/// Where the monitor listens, unless its configuration says otherwise.
pub fn path() -> PathBuf {
    let named = std::env::var_os(SOCKET_VARIABLE).filter(|path| !path.is_empty());
    named.map_or_else(|| "/run/navel/monitor.sock".into(), Into::into)
}

fn send(mut stream: &UnixStream, body: impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(&Message { format: FORMAT, body })? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(reader: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    if reader.read_line(&mut line)? == 0 {
        return Err(io::Error::other("it hung up"));
    }
    match serde_json::from_str::<Message<serde_json::Value>>(&line)? {
        Message { format: FORMAT, body } => Ok(serde_json::from_value(body)?),
        _ => Err(io::Error::other("the monitor and this command are different versions of Navel")),
    }
}

fn peer(stream: &UnixStream, patience: Duration) -> io::Result<u32> {
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(getsockopt(stream, PeerCredentials)?.uid())
}

/// Asks the monitor at `path`. `None` if none runs there.
pub fn ask(path: &Path, question: Question) -> Result<Option<Answer>, Error> {
    let exchange = |stream: UnixStream| {
        // `navel fix` acts on the answer.
        if ![0, nix::unistd::geteuid().as_raw()].contains(&peer(&stream, CLIENT_PATIENCE)?) {
            return Err(io::Error::other("it belongs to neither root nor you"));
        }
        send(&stream, question)?;
        let mut reader = BufReader::new(stream.take(ANSWER_BYTES));
        let failures = receive::<Result<_, String>>(&mut reader)?.map_err(io::Error::other)?;
        let mut answer = Answer { failures, profile: Vec::new() };
        reader.read_to_end(&mut answer.profile).map(|_| answer)
    };
    let refuse = |error: io::Error| Error::NoAnswer {
        path: path.into(),
        reason: if error.kind() == ErrorKind::WouldBlock {
            "it has stalled".into()
        } else {
            error.to_string()
        },
    };
    match UnixStream::connect(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        stream => stream.and_then(exchange).map(Some).map_err(refuse),
    }
}

impl Store {
    /// What `user` gets to see for this question.
    pub fn answer(&self, question: Question, user: u32) -> Result<Answer, Error> {
        let mut visible = self.list().filter(|(_, origin)| origin.is_visible_to(user));
        let found: Vec<_> = match question {
            Question::Last => visible.find(|(_, origin)| origin.concerns(user)).into_iter().collect(),
            Question::Id(wanted) => visible.find(|(id, _)| *id == wanted).into_iter().collect(),
            Question::List => visible.take(MOST_LISTED).collect(),
        };
        let failures: Vec<Stored> =
            found.into_iter().map(|(id, _)| self.read(id)).collect::<Result<_, _>>()?;
        let single =
            failures.first().filter(|only| !matches!(question, Question::List) && only.is_open_to(user));
        let profile = single.map(|only| self.profile(only.id)).transpose()?.unwrap_or_default();
        Ok(Answer { failures: failures.into_iter().map(|stored| stored.seen_by(user)).collect(), profile })
    }
}

/// Takes the place of a socket that a killed monitor left, and of nothing else.
pub fn listen(path: &Path) -> Result<UnixListener, Error> {
    if UnixStream::connect(path).is_ok() {
        return Err(Error::Running(path.into()));
    }
    if path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket()) {
        fs::remove_file(path).at(path)?;
    }
    path.parent()
        .map(|folder| DirBuilder::new().recursive(true).mode(0o755).create(folder).at(folder))
        .transpose()?;
    let listener = UnixListener::bind(path).at(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o666)).at(path)?;
    Ok(listener)
}

/// Answers each user's question on a thread of its own, for ever.
pub fn serve(listener: &UnixListener, answer: impl Fn(Question, u32) -> Result<Answer, String> + Sync) {
    let converse = |mut stream: &UnixStream, user| {
        let question = receive(&mut BufReader::new(stream.take(QUESTION_BYTES)));
        match question.map_err(|error| error.to_string()).and_then(|question| answer(question, user)) {
            Ok(answer) => {
                send(stream, Ok::<_, ()>(&answer.failures)).and_then(|()| stream.write_all(&answer.profile))
            }
            Err(reason) => send(stream, Err::<(), _>(reason)),
        }
    };
    // The user of each open connection, whose thread has the other reference.
    let mut open: Vec<Arc<u32>> = Vec::new();
    std::thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            let Ok(user) = peer(&stream, SERVER_PATIENCE).map(Arc::new) else { continue };
            open.retain(|user| Arc::strong_count(user) > 1);
            // One user can have many IDs, and must not keep root out with them.
            if *user != 0 && open.len() >= MOST_CONNECTIONS
                || open.iter().filter(|other| **other == user).count() >= MOST_PER_USER
            {
                _ = send(&stream, Err::<(), _>("too many questions are being asked at once"));
                continue;
            }
            open.push(user.clone());
            _ = std::thread::Builder::new().spawn_scoped(scope, move || converse(&stream, *user));
        }
    });
}
