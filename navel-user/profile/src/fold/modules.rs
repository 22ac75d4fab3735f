//! The files mapped into a process, and which function a return address belongs to.

use std::sync::Arc;

use navel_binary::{Binary, Function, Paths, Plan, Planned, Role, symbol_key};
use rustc_hash::FxHashMap;

use super::table::Table;
use super::trees::SPREAD;

/// A JIT makes new call sites without end.
const MAX_CALLERS: usize = 1 << 20;
const MAX_RECENT: usize = 1 << 16;

/// A plan, for a file mapped at some address.
#[derive(Clone)]
pub struct Module {
    pub binary: Arc<Binary>,
    pub plan: Arc<Plan>,
    /// What to add to an ELF virtual address to get one in the process.
    pub bias: u64,
}

impl Module {
    pub(super) fn is_libc(&self) -> bool {
        self.binary.analysis.role != Role::Program
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    /// Code without probes, other than libc.
    #[default]
    Unplanned,
    Planned,
    /// libc or the loader.
    Libc,
    /// No call pushed this address: the kernel did for a signal handler, or a runtime for a new stack.
    Nowhere,
}

/// What a return address says of the call that pushed it.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Caller {
    pub return_address: u64,
    pub function: u32,
    pub distance: u32,
    pub order: u32,
    /// The lowest place in the order of calls that can come next in the same iteration.
    pub next_order: u32,
    pub origin: Origin,
    pub computed: bool,
}

/// Where a return address is among the recent callers, modulo their number.
#[inline(always)]
pub(super) fn recent_place(return_address: u64) -> usize {
    (return_address.wrapping_mul(SPREAD) >> 40) as usize
}

#[derive(Clone)]
struct Numbered {
    first: u32,
    mapped: bool,
    module: Module,
}

pub(super) struct Modules {
    all: Vec<Numbered>,
    callers: FxHashMap<u64, Caller>,
    /// In front of `callers`, with one place for each return address.
    recent: Table<Caller>,
}

impl Default for Modules {
    fn default() -> Self {
        Self { all: Vec::new(), callers: FxHashMap::default(), recent: Table::new(256) }
    }
}

impl Modules {
    pub fn add(&mut self, first: u32, module: Module) {
        self.all.push(Numbered { first, mapped: true, module });
        self.callers.retain(|_, caller| caller.origin != Origin::Unplanned);
        self.recent.clear();
    }

    pub fn remove(&mut self, first: u32, bias: u64) {
        let gone = self.all.iter_mut().filter(|one| one.first == first && one.module.bias == bias);
        gone.for_each(|one| one.mapped = false);
        self.callers.clear();
        self.recent.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &Module> {
        self.all.iter().map(|one| &one.module)
    }

    pub fn any_unmapped(&self) -> bool {
        self.all.iter().any(|one| !one.mapped)
    }

    pub fn fork(&self) -> Self {
        Self { all: self.all.clone(), ..Self::default() }
    }

    /// The modules that were added after those that `fewer` has.
    pub fn beyond(&self, fewer: &Self) -> impl Iterator<Item = &Module> + use<'_> {
        self.all[fewer.all.len()..].iter().map(|one| &one.module)
    }

    /// The module that holds a function, and its plan for it.
    pub fn planned(&self, function: u32) -> (&Module, &Planned) {
        let Numbered { first, module, .. } =
            &self.all[self.all.partition_point(|one| one.first <= function) - 1];
        (module, &module.plan.functions[(function - first) as usize])
    }

    pub fn function(&self, function: u32) -> &Function {
        let (module, planned) = self.planned(function);
        &module.binary.analysis.functions[planned.function as usize]
    }

    pub fn paths(&self, function: u32) -> Option<&Paths> {
        self.planned(function).1.paths.as_deref()
    }

    pub fn switches_stacks(&self, function: u32) -> bool {
        let exports = &self.function(function).exports;
        ["swapcontext", "setcontext"].iter().any(|name| exports.contains(&symbol_key(name)))
    }

    /// Whether a return address is in `function`, or in one of its file's that it calls.
    pub fn is_near(&self, function: u32, return_address: u64) -> bool {
        let (module, planned) = self.planned(function);
        let maker =
            module.binary.analysis.function_at(return_address.wrapping_sub(module.bias).wrapping_sub(1));
        maker.is_some_and(|it| it == planned.function || self.function(function).callees.contains(&it))
    }

    pub fn recent_callers(&self) -> &[Caller] {
        self.recent.entries()
    }

    fn recent(&mut self, return_address: u64) -> &mut Caller {
        self.recent.at(recent_place(return_address))
    }

    #[inline(always)]
    pub fn caller(&mut self, return_address: u64) -> Caller {
        let recent = *self.recent(return_address);
        if recent.return_address == return_address {
            return recent;
        }
        self.recall(return_address);
        *self.recent(return_address)
    }

    #[inline(never)]
    fn recall(&mut self, return_address: u64) {
        let caller =
            self.callers.get(&return_address).copied().unwrap_or_else(|| self.find_caller(return_address));
        if self.recent.entries().len() < MAX_RECENT.min(4 * self.callers.len()) {
            self.recent = Table::new(4 * self.recent.entries().len());
        }
        *self.recent(return_address) = caller;
    }

    #[cold]
    fn find_caller(&mut self, return_address: u64) -> Caller {
        let mut caller = Caller { return_address, ..Caller::default() };
        for Numbered { first, module, .. } in self.all.iter().filter(|one| one.mapped) {
            let address = return_address.wrapping_sub(module.bias);
            if !module.binary.file.is_code(address.wrapping_sub(1)) {
                continue;
            }
            if let Some(call) = module.plan.call_returning_to(address) {
                caller = Caller {
                    return_address,
                    function: first + call.caller,
                    distance: call.distance.max(1),
                    order: call.order,
                    next_order: if call.ends_iteration { u32::MAX } else { call.order + 1 },
                    origin: Origin::Planned,
                    computed: call.computed,
                };
                break;
            }
            // No call ends within a function's first two bytes, or outside any function.
            let analysis = &module.binary.analysis;
            caller.origin = match analysis.function_at(address - 1) {
                Some(function) if analysis.function_at(address.wrapping_sub(2)) != Some(function) => {
                    Origin::Nowhere
                }
                None => Origin::Nowhere,
                Some(_) if module.is_libc() => Origin::Libc,
                Some(_) => Origin::Unplanned,
            };
        }
        if self.callers.len() == MAX_CALLERS {
            self.callers.clear();
        }
        self.callers.insert(return_address, caller);
        caller
    }
}
