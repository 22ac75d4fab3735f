//! pytest, through a plug-in that says where each test begins and ends.

use std::env;
use std::ffi::OsString;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use navel_trace::{Cue, PartId};
use serde::Deserialize;
use tempfile::TempDir;

use super::harness::Harness;
use super::invocation::Invocation;
use super::register::{Judge, Register};
use crate::{At, Error, TestId, Verdict};

const PLUGIN: &str = "navel_pytest";
/// pytest loads the plug-in as an installed package's, so where it can't find the folder it runs as it would alone.
const FILES: [(&str, &str); 3] = [
    ("navel_pytest.py", include_str!("navel_pytest.py")),
    ("navel_pytest-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: navel_pytest\nVersion: 1\n"),
    ("navel_pytest-1.dist-info/entry_points.txt", "[pytest11]\nnavel_pytest = navel_pytest\n"),
];

/// A folder that holds the plug-in, and the list of the tests that it leaves out.
pub struct Plugin(TempDir);

pub struct Pytest {
    invocation: Invocation,
    /// Empty in a worker of pytest-xdist, which sees to crashes itself.
    collected: Vec<String>,
    running: Option<PartId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Told {
    Collected(Vec<String>),
    Begin(String),
    Raised,
    End(Verdict, String),
}

fn id(name: &str) -> TestId {
    TestId { binary: String::new(), name: name.into() }
}

/// Whether this Python is a pytest that won't look in the plug-in's folder.
pub fn lacks_plugin(python: &Invocation) -> bool {
    let is_pytest = |word: &OsString| Path::new(word).ends_with("pytest") || word == "-mpytest";
    let finds_folder = python.variable("PYTHONPATH").is_some_and(|folders| folders.contains(PLUGIN));
    let mut before = python.arguments().take_while(|word| !is_pytest(word));
    python.arguments().take(4).any(is_pytest)
        && !python.has("install")
        && (!finds_folder || before.any(|word| word == "-I" || word == "-E"))
}

impl Plugin {
    pub fn write() -> Result<Self, Error> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(PLUGIN).permissions(PermissionsExt::from_mode(0o755));
        let plugin = Self(builder.tempdir().at(&env::temp_dir())?);
        FILES.iter().try_for_each(|(name, text)| plugin.put(name, text))?;
        Ok(plugin)
    }

    /// Whatever the umask is, no other user may change what the tests import.
    fn put(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.0.path().join(name);
        let put = || {
            DirBuilder::new().recursive(true).mode(0o755).create(path.parent().unwrap_or(&path))?;
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o644).open(&path)?;
            file.write_all(text.as_bytes())
        };
        put().at(&path)
    }

    /// Has every pytest under `command` load it.
    pub fn load_in(&self, command: &mut Command) {
        let by_name =
            env::var_os("PYTEST_DISABLE_PLUGIN_AUTOLOAD").map(|_| ("PYTEST_PLUGINS", ",", PLUGIN.as_ref()));
        for (name, separator, own) in
            by_name.into_iter().chain([("PYTHONPATH", ":", self.0.path().as_os_str())])
        {
            let before = env::var_os(name).filter(|before| !before.is_empty());
            let values: Vec<OsString> = before.into_iter().chain([own.into()]).collect();
            command.env(name, values.join(separator.as_ref()));
        }
    }

    pub fn leave_out(&self, register: &Register) -> Result<(), Error> {
        let names: Vec<&str> = register.done.iter().map(|test| &*test.name).collect();
        self.put("done.json", &serde_json::json!(names).to_string())
    }
}

impl Pytest {
    pub fn new(invocation: Invocation) -> Self {
        Self { invocation, collected: Vec::new(), running: None }
    }
}

impl Harness for Pytest {
    fn wrote(&mut self, _descriptor: i32, bytes: &[u8], register: &mut Register) -> Vec<Cue> {
        match (
            bytes.strip_prefix(b"\0navel").and_then(|told| serde_json::from_slice(told).ok()),
            self.running,
        ) {
            (Some(Told::Collected(names)), None) => self.collected = names,
            (Some(Told::Begin(name)), None) => {
                return vec![Cue::Begin(*self.running.insert(register.begin(id(&name), Judge::Runner)))];
            }
            (Some(Told::Raised), Some(_)) => return vec![Cue::End],
            (Some(Told::End(verdict, output)), Some(test)) => {
                register.judge(test, verdict, &output);
                self.running = None;
                return vec![Cue::End];
            }
            _ => {}
        }
        Vec::new()
    }

    fn settle(&mut self, register: &mut Register) -> bool {
        self.running.take().map(|test| register.judge(test, Verdict::Failed, "")).is_some()
    }

    fn rest(&self, register: &Register) -> Option<Command> {
        let mut command = self.invocation.command();
        command.args(self.invocation.arguments());
        self.collected.iter().any(|name| !register.done.contains(&id(name))).then_some(command)
    }
}
