//! Which functions of an attached service may have probes, in all its processes alike.

use rustc_hash::{FxHashMap, FxHashSet};

use super::keeper::Keeper;
use super::{Armed, Arming, Due, Probed};
use crate::Id;

/// A function in any process: its binary's key, and its index there.
pub type FunctionKey = (u64, u32);

#[derive(Default)]
pub struct Admission {
    /// Each with the share of a processor that its probes take until they are out.
    retired: FxHashMap<FunctionKey, f64>,
}

impl Admission {
    pub fn retire(&mut self, function: FunctionKey, burden: f64) {
        self.retired.insert(function, burden);
    }

    pub fn is_retired(&self, function: FunctionKey) -> bool {
        self.retired.contains_key(&function)
    }
}

impl Armed {
    fn key(&self, function: usize) -> FunctionKey {
        (self.module.binary.key, self.module.plan.functions[function].function)
    }

    fn place_of(&self, (binary, function): FunctionKey) -> Option<usize> {
        let planned = &self.module.plan.functions;
        (binary == self.module.binary.key)
            .then(|| planned.binary_search_by_key(&function, |planned| planned.function).ok())?
    }
}

impl Probed {
    /// Marks the retired functions' probes to go with the next [`Probed::link`]. Returns those that are news to it.
    pub fn apply(&mut self, admission: &Admission) -> Vec<u32> {
        let mut retired = Vec::new();
        for plan in self.plans.iter_mut().filter(|plan| plan.admitted != admission.retired.len()) {
            plan.admitted = admission.retired.len();
            for (function, burden) in &admission.retired {
                if let Some(place) =
                    plan.place_of(*function).filter(|at| plan.functions[*at] != Arming::Retired)
                {
                    plan.set(place as u32, Arming::Retired, *burden);
                    retired.push(plan.numbered.first_function + place as u32);
                }
            }
        }
        retired
    }

    /// Whether [`Probed::link`] has work to do.
    pub fn is_stale(&self) -> bool {
        self.plans.iter().flat_map(|plan| &plan.shards).any(|shard| shard.due != Due::Never)
    }

    pub fn probes(&self) -> usize {
        self.points as usize
    }

    /// How many of its probes are yet to go in.
    pub fn waiting(&self) -> usize {
        let shards = self.plans.iter().flat_map(|plan| &plan.shards);
        shards
            .filter(|shard| shard.link.is_none() && shard.due != Due::Never)
            .map(|shard| shard.points.len())
            .sum()
    }

    pub fn is_unarmed(&self) -> bool {
        self.plans.iter().flat_map(|plan| &plan.shards).all(|shard| shard.link.is_none())
    }

    pub fn name_of(&self, (binary, function): FunctionKey) -> Option<String> {
        let plan = self.plans.iter().find(|plan| plan.module.binary.key == binary)?;
        Some(plan.module.binary.analysis.functions[function as usize].name())
    }

    pub fn key_of(&self, function: u32) -> Option<FunctionKey> {
        let plan = self.plans.iter().rfind(|plan| plan.numbered.first_function <= function)?;
        let place = (function - plan.numbered.first_function) as usize;
        (place < plan.functions.len()).then(|| plan.key(place))
    }

    /// This process's number for a function.
    pub fn number_of(&self, function: FunctionKey) -> Option<u32> {
        self.plans
            .iter()
            .find_map(|plan| Some(plan.numbered.first_function + plan.place_of(function)? as u32))
    }

    /// Links these functions' entries apart from their shards. The caller closes the links.
    pub fn link_entries(&self, keeper: &mut Keeper, pid: Id, functions: &FxHashSet<FunctionKey>) -> Vec<u64> {
        let link = |plan: &Armed| {
            let points = &plan.numbered.points.points;
            let entry = |function: &FunctionKey| {
                let place = plan.place_of(*function)? as u32;
                let entry = points.partition_point(|point| point.function < place);
                (points.get(entry)?.function == place).then(|| plan.uprobe(entry, 0))
            };
            let probes: Vec<_> = functions.iter().filter_map(entry).collect();
            (!probes.is_empty()).then(|| keeper.link(&plan.file, pid, probes).ok())?.map(|(link, _)| link)
        };
        self.plans.iter().filter_map(link).collect()
    }
}
