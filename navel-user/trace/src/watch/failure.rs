//! What is left of a watched process that failed.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use navel_profile::{Feature, Kind, Kinds, Profile};
use navel_scene::{Fact, Scene};

use super::setting::{Identity, Owner, Setting, identity};
use super::stand_in::Inspection;
use crate::Recording;

pub struct Failure {
    pub owner: Owner,
    /// The unit or control group that it was watched as a part of.
    pub unit: Option<String>,
    pub time: SystemTime,
    /// Whether it was killed after it had been asked in vain to end.
    pub hung: bool,
    /// While this lives, its owner's next watched program waits a moment, and leaves the state as it was.
    pub fresh: Option<Arc<()>>,
    pub(super) profile: Profile,
    pub(super) scene: Scene,
    pub(super) setting: Arc<Setting>,
    pub(super) network: u64,
}

/// How long one user ran one program.
pub struct Usage {
    /// It has the program, its libraries and the user, and no more.
    pub scene: Scene,
    pub time: Duration,
}

impl Failure {
    /// The network namespace that its fix is worded for.
    pub fn caller_network(&self) -> Option<Identity> {
        identity(&self.setting.caller_network)
    }

    /// Runs the inspectors, which see no more than whoever may read the result.
    pub fn examine(self, inspect: fn(&Scene) -> Vec<Fact>) -> Recording {
        let Self { mut profile, mut scene, setting, network, owner, .. } = self;
        let inspection = Inspection { inspect, setting: &setting, network, as_root: owner.is_for_root() };
        let header = &mut profile.header;
        let facts = inspection.run(&mut scene).unwrap_or_else(|error| {
            log::info!("the inspectors gave no answer: {error}");
            let observed = &mut header.segments[header.subject as usize].observed;
            *observed = observed.without(Kinds::of(&[Kind::Fact]));
            header
                .gaps
                .insert("the state after the failure, which the inspectors could not look at".into(), 1);
            Vec::new()
        });
        let features = facts
            .iter()
            .map(|fact| Feature { segment: header.subject, ..Feature::new(Kind::Fact, fact.name, 1) });
        profile.features.extend(Feature::merge(features.collect()));
        // It says where a fix would apply. Without the others, nothing more is looked up with root's powers.
        scene.namespaces.root = setting.namespaces.root.as_ref().and_then(|root| root.try_clone().ok());
        Recording { profile, scene, facts, without_ebpf: None, not_started: None }
    }
}
