//! Takes a failure from the inspectors to its diagnosis, and keeps both.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use navel_crashes::Kind;
use navel_diagnose::Status;
use navel_monitor::{Origin, Stored};
use navel_scene::{Outcome, Scene};
use navel_trace::Failure;
use navel_uplink::{Run, Upload};

use super::Monitor;
use crate::commands::fix::Offer;
use crate::{journal, packs, terminal};

const COMMAND_BYTES: usize = 2 << 10;

impl Monitor {
    pub(super) fn examine(&self, id: u64, origin: Origin, failure: Failure) {
        // Any user decides what a failure holds, so none may end the monitor.
        let kept = catch_unwind(AssertUnwindSafe(|| self.keep(id, origin, failure)));
        if let Err(error) = kept.unwrap_or_else(|_| Err(anyhow!("Navel has a bug"))) {
            self.metrics.dropped_failures.inc();
            terminal::error(&error.context(format!("failure {id} is lost")));
        }
    }

    fn keep(&self, id: u64, origin: Origin, failure: Failure) -> Result<()> {
        let (time, hung, network) = (failure.time, failure.hung, failure.caller_network());
        let recording = failure.examine(navel_inspect::inspect);
        // Opened each time, so that an updated pack serves at once.
        let library = packs::library(None)?;
        let diagnosis = library.diagnose_recording(&recording)?;
        // Or else a user could choose what root's `navel fix` does.
        let fix = serde_json::to_value(if origin.is_sealed {
            Err("it ran with privileges that its user lacks".into())
        } else {
            Offer::of(&diagnosis, &recording.scene, &library, origin.uid != 0)
                .map(|offer| offer.in_network(network))
        })?;
        let (outcome, profile) = (recording.scene.outcome, recording.profile.to_bytes());
        let run = Run { pack: diagnosis.pack.clone(), cause: diagnosis.cause.clone(), ..Run::at(time) };
        let stored =
            Stored { id, time, origin, command: command(&recording.scene), outcome, diagnosis, fix, network };

        // The watcher counts the time in use of a process that exits.
        let event = journal::event(&recording, hung);
        self.record(
            event
                .filter(|event| event.kind != Kind::Usage || matches!(outcome, Outcome::Signal(_)))
                .into_iter()
                .collect(),
        );
        self.upload(|| Ok(Upload::profile_file(profile.clone(), &run)));
        self.courier.send(Vec::new);

        let mut store = self.store();
        store.add(&stored, &profile)?;
        self.metrics.store_bytes.set(store.bytes() as i64);
        self.metrics.stored_failures.inc();
        self.metrics.diagnosed_failures.inc_by((stored.diagnosis.status == Status::Diagnosed).into());
        Ok(())
    }
}

/// The command line as a shell would take it, or its start.
fn command(scene: &Scene) -> String {
    let words = scene.argv.iter().map(|word| word.to_string_lossy());
    let quoted: Vec<String> =
        words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned()).collect();
    let line = quoted.join(" ");
    let end = line.floor_char_boundary(COMMAND_BYTES);
    if end < line.len() { format!("{}…", &line[..end]) } else { line }
}
