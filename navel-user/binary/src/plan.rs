//! A plan: the functions of one file that are to be probed, and what the fold needs to know of them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::sites::Sites;
use crate::{Binary, CallSite, Flow, Function, Graph, Meaning, Paths, Role, Site, Target, Wanted};

/// Below this many functions, waking other threads costs more than it saves.
const FUNCTIONS_PER_TASK: usize = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub functions: Vec<Planned>,
    /// By return address.
    #[serde(with = "crate::flat")]
    calls: Vec<CallSite>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Planned {
    /// An index into the file's functions.
    pub function: u32,
    /// Why it has no probe.
    pub skipped: Option<String>,
    /// False if a loop or a tail call may go unseen.
    pub trees_exact: bool,
    /// Whether it calls nothing, and its entry is all that is heard of it.
    pub is_leaf: bool,
    /// Whether its returns were wanted and have probes.
    pub returns_seen: bool,
    /// Its paths, if they were wanted and can be counted.
    pub paths: Option<Box<Paths>>,
}

/// One function, as an engine is asked to probe it.
pub struct Placing<'a> {
    /// Its place in the plan, by which events name it.
    pub number: u32,
    pub function: &'a Function,
    pub graph: &'a Graph,
    pub sites: &'a [Site],
}

impl Plan {
    /// Plans the `chosen` functions. `place` is the engine's part: it turns one function's sites
    /// into probes, or says why it can't, and is then asked again for fewer.
    pub fn make<T: Send>(
        binary: &Binary,
        chosen: &[u32],
        wanted: Wanted,
        place: impl Fn(&Placing) -> Result<T, &'static str> + Sync,
    ) -> (Self, Vec<T>) {
        let one =
            |(number, index): (usize, &u32)| plan_function(binary, number as u32, *index, wanted, &place);
        let each: Vec<_> = if chosen.len() < FUNCTIONS_PER_TASK {
            chosen.iter().enumerate().map(one).collect()
        } else {
            chosen.par_iter().enumerate().map(one).collect()
        };
        let (mut plan, mut probes) = (Self::default(), Vec::new());
        for (planned, calls, placed) in each {
            plan.functions.push(planned);
            plan.calls.extend(calls);
            probes.extend(placed);
        }
        plan.calls.sort_unstable_by_key(|call| call.return_address);
        (plan, probes)
    }

    /// The call that returns to this ELF virtual address, if it is in a planned function.
    pub fn call_returning_to(&self, address: u64) -> Option<&CallSite> {
        self.calls
            .binary_search_by_key(&address, |call| call.return_address)
            .ok()
            .map(|index| &self.calls[index])
    }
}

fn plan_function<T>(
    binary: &Binary,
    number: u32,
    index: u32,
    wanted: Wanted,
    place: impl Fn(&Placing) -> Result<T, &'static str>,
) -> (Planned, Vec<CallSite>, Option<T>) {
    let analysis = &binary.analysis;
    let function = &analysis.functions[index as usize];
    let mut planned = Planned {
        function: index,
        skipped: None,
        trees_exact: false,
        is_leaf: false,
        returns_seen: false,
        paths: None,
    };
    // V8 copies its built-in code elsewhere in memory, and a patch would go with it.
    if analysis.runtime.as_deref() == Some("JavaScript") && !function.parts[0].described && !function.called {
        planned.skipped = Some("its runtime may move it".into());
        return (planned, Vec::new(), None);
    }
    if function.is_oversized() {
        planned.skipped = Some("it is too large".into());
        return (planned, Vec::new(), None);
    }
    let graph = Graph::of(binary, function);
    let is_import = |target| match target {
        Target::Direct(to) => analysis.function_at(to).is_none(),
        other => matches!(other, Target::Slot(_)),
    };
    let opaque = analysis.role != Role::Program;
    let mut wanted = if opaque { Wanted { returns: wanted.returns, ..Wanted::default() } } else { wanted };
    let mut entry_only = false;
    loop {
        let mut sites = Sites::of(&graph, number, wanted, is_import);
        if opaque {
            sites.calls.clear();
            sites.sites.retain(|site| site.meaning != Meaning::TailCall);
        }
        if analysis.loader_hook == Some(index) {
            sites.sites = vec![Site { meaning: Meaning::Load, ..sites.sites[0] }];
        } else if entry_only {
            sites.sites.retain(|site| matches!(site.meaning, Meaning::Entry | Meaning::Reentry));
        }
        match place(&Placing { number, function, graph: &graph, sites: &sites.sites }) {
            Ok(placed) => {
                planned.trees_exact = opaque || sites.trees_exact && !entry_only;
                planned.returns_seen = wanted.returns && !entry_only;
                // One that makes a system call by itself may be switching stacks.
                let stays = graph
                    .code
                    .iter()
                    .all(|instruction| instruction.flow != Flow::Call && !instruction.is_syscall());
                planned.is_leaf = stays
                    && graph.complete
                    && !wanted.returns
                    && graph.blocks.iter().all(|block| !block.tail_call);
                planned.paths = sites.paths.map(Box::new);
                return (planned, sites.calls, Some(placed));
            }
            Err(_) if wanted.paths => wanted.paths = false,
            Err(_) if wanted.returns && !wanted.every_loop => wanted.returns = false,
            Err(_) if !entry_only => entry_only = true,
            Err(reason) => {
                planned.skipped = Some(reason.into());
                return (planned, sites.calls, None);
            }
        }
    }
}
