//! A failure as it is kept, and who may see how much of it.

use std::time::SystemTime;

use navel_diagnose::{Diagnosis, Evidence, EvidenceKind, Status, ending};
use navel_profile::Outcome;
use serde::{Deserialize, Serialize};

/// Whose a failure is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The real user ID of the process.
    pub uid: u32,
    /// Whether what was found is for root alone, as that of a set-user-ID program is.
    pub is_sealed: bool,
    pub unit: Option<String>,
}

impl Origin {
    pub(crate) fn is_visible_to(&self, user: u32) -> bool {
        user == self.uid || user == 0
    }

    /// Whether it can be the last failure of `user`. Those of units are root's too.
    pub(crate) fn concerns(&self, user: u32) -> bool {
        user == self.uid || user == 0 && self.unit.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    /// A later failure has a higher one.
    pub id: u64,
    pub time: SystemTime,
    pub origin: Origin,
    pub command: String,
    pub outcome: Outcome,
    pub diagnosis: Diagnosis,
    /// What `navel fix` needs, in its own form.
    pub fix: serde_json::Value,
    /// The device and inode of the network namespace that the fix is worded for.
    #[serde(default)]
    pub network: Option<(u64, u64)>,
}

impl Stored {
    pub(crate) fn is_open_to(&self, user: u32) -> bool {
        user == 0 || user == self.origin.uid && !self.origin.is_sealed
    }

    /// No more than its user knew anyway, unless it is open to `user`.
    pub(crate) fn seen_by(self, user: u32) -> Self {
        if self.is_open_to(user) {
            return self;
        }
        let diagnosis = Diagnosis {
            status: Status::Unknown,
            program: self.diagnosis.program,
            title: "only root may see why it failed".into(),
            explanation: "It ran with privileges that you lack, or you may not read its program.".into(),
            evidence: vec![Evidence::new(EvidenceKind::Outcome, ending(self.outcome))],
            advice: "Ask the monitor as root.".into(),
            command: Some(format!("sudo navel why --id {}", self.id)),
            ..Diagnosis::default()
        };
        Self { diagnosis, fix: serde_json::Value::Null, ..self }
    }
}
