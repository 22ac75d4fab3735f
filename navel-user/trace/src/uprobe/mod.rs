//! The uprobe engine: breakpoints that the kernel handles, which work on any process.

mod admission;
mod event;
pub mod keeper;
mod link;
pub mod points;
pub mod price;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use navel_ebpf::records::cookie;
use navel_profile::Kind;
use navel_profile::fold::{Module, Retired};

pub use admission::{Admission, FunctionKey};

use crate::{Id, Options};
use keeper::Keeper;
pub use link::Uprobe;
use points::Points;

/// A shard whose retired probes take this share of a processor does not wait for its turn.
const URGENT: f64 = 0.004;

/// A plan's points, as one process numbers them.
#[derive(Clone)]
pub struct Numbered {
    pub points: Arc<Points>,
    first_point: u32,
    pub first_function: u32,
}

impl Numbered {
    /// The place among its points of the one with this cookie.
    pub fn index(&self, cookie: u64) -> Option<usize> {
        Some((cookie as u32).wrapping_sub(self.first_point) as usize)
            .filter(|index| *index < self.points.points.len())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Arming {
    Whole,
    WithoutInner,
    Retired,
}

/// When a link that lacks a probe that it should have, or has one that it shouldn't, is to be made again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Never,
    InTurn,
    Now,
}

#[derive(Clone)]
struct Shard {
    points: Range<usize>,
    link: Option<u64>,
    generation: u64,
    due: Due,
    /// The share of a processor that the retired probes in its link take.
    burden: f64,
}

#[derive(Clone)]
struct Armed {
    numbered: Numbered,
    file: Arc<File>,
    timed: bool,
    module: Module,
    functions: Vec<Arming>,
    shards: Vec<Shard>,
    shard_points: usize,
    /// How many functions the [`Admission`] had retired when it last followed it.
    admitted: usize,
}

impl Armed {
    fn set(&mut self, function: u32, arming: Arming, burden: f64) {
        self.functions[function as usize] = arming;
        let points = &self.numbered.points.points;
        let own = points.partition_point(|point| point.function < function)
            ..points.partition_point(|point| point.function <= function);
        for point in own {
            let shard = &mut self.shards[point / self.shard_points];
            shard.burden += burden;
            shard.due = if shard.burden > URGENT { Due::Now } else { Due::InTurn };
        }
    }

    fn wants(&self, point: usize) -> bool {
        let points = &self.numbered.points;
        let arming = self.functions[points.points[point].function as usize];
        arming == Arming::Whole || arming == Arming::WithoutInner && !points.is_inner(&points.points[point])
    }

    fn uprobe(&self, index: usize, generation: u64) -> Uprobe {
        let (points, number) =
            (&self.numbered.points, u64::from(self.numbered.first_point.wrapping_add(index as u32)));
        let flags = points.cookie(&points.points[index], self.timed, self.module.binary.analysis.is_go);
        Uprobe {
            offset: points.points[index].offset,
            cookie: number | generation << cookie::GENERATION_SHIFT | flags,
        }
    }
}

/// The uprobes of one process.
#[derive(Default)]
pub struct Probed {
    plans: Vec<Armed>,
    points: u32,
    /// See [`Probed::lose_first_thread`].
    postponing: Option<Arc<()>>,
}

impl Probed {
    /// Adds a plan whose functions are numbered from `first`, to be linked by [`Probed::link`].
    pub fn add(
        &mut self,
        file: Arc<File>,
        module: Module,
        points: Arc<Points>,
        first: u32,
        shard_points: usize,
        options: &Options,
    ) -> Numbered {
        let count = points.points.len();
        let shard = |start: usize| Shard {
            points: start..count.min(start + shard_points),
            link: None,
            generation: 0,
            due: Due::InTurn,
            burden: 0.0,
        };
        // A link outlives its process's `exec` for a moment, and its hits must not pass for the new program's.
        static NUMBERED: AtomicU32 = AtomicU32::new(0);
        let first_point = NUMBERED.fetch_add(count as u32, Ordering::Relaxed);
        let numbered = Numbered { points, first_point, first_function: first };
        self.points += count as u32;
        self.plans.push(Armed {
            numbered: numbered.clone(),
            file,
            timed: options.kinds.contains(Kind::Exit),
            functions: vec![Arming::Whole; module.plan.functions.len()],
            module,
            shards: (0..count).step_by(shard_points).map(shard).collect(),
            shard_points,
            admitted: 0,
        });
        numbered
    }

    /// A child has its parent's breakpoints, but reports nothing until it has links of its own.
    pub fn fork(&self) -> Self {
        let mut plans = self.plans.clone();
        for shard in plans.iter_mut().flat_map(|plan| &mut plan.shards) {
            (shard.link, shard.due, shard.burden) = (None, Due::InTurn, 0.0);
        }
        Self { plans, points: self.points, postponing: None }
    }

    /// The kernel knows a link's process by its first thread. Without that, the process gets no new
    /// breakpoint, and loses each one for which any link is closed, even another process's.
    pub fn lose_first_thread(&mut self, keeper: &Keeper) {
        self.postponing = Some(keeper.postpone_closing());
    }

    /// Marks probes to go with the next [`Probed::link`].
    pub fn retire(&mut self, retired: Retired) {
        let Some(plan) = self.plans.iter_mut().rfind(|plan| plan.numbered.first_function <= retired.function)
        else {
            return;
        };
        let function = retired.function - plan.numbered.first_function;
        if let Some(arming) = plan.functions.get(function as usize) {
            plan.set(
                function,
                (*arming).max(if retired.whole { Arming::Retired } else { Arming::WithoutInner }),
                f64::INFINITY,
            );
        }
    }

    /// Brings the links up to date, with at most `turns` that are not urgent. Returns the functions with a probe that the kernel refused.
    ///
    /// A new link is made before the old one is closed, so no hit is missed. Meanwhile a hit
    /// comes twice, the second time with the older generation.
    pub fn link(&mut self, keeper: &mut Keeper, pid: Id, mut turns: usize) -> io::Result<Vec<u32>> {
        let mut refused = Vec::new();
        for plan in &mut self.plans {
            for index in 0..plan.shards.len() {
                let shard = &mut plan.shards[index];
                let is_urgent = shard.due == Due::Now && shard.link.is_some();
                if shard.due == Due::Never || !is_urgent && turns == 0 {
                    continue;
                }
                (shard.due, shard.burden, turns) = (Due::Never, 0.0, turns - usize::from(!is_urgent));
                shard.generation = (shard.generation + 1) & cookie::GENERATION_MASK;
                let (points, generation) = (shard.points.clone(), shard.generation);
                let probes: Vec<Uprobe> = points
                    .filter(|point| plan.wants(*point))
                    .map(|point| plan.uprobe(point, generation))
                    .collect();
                let linked =
                    (!probes.is_empty()).then(|| keeper.link(&plan.file, pid, probes)).transpose()?;
                if let Some(old) =
                    std::mem::replace(&mut plan.shards[index].link, linked.as_ref().map(|(link, _)| *link))
                {
                    keeper.close(old);
                }
                for cookie in linked.into_iter().flat_map(|(_, cookies)| cookies) {
                    let function = plan.numbered.points.points
                        [(cookie as u32).wrapping_sub(plan.numbered.first_point) as usize]
                        .function;
                    plan.functions[function as usize] = Arming::Retired;
                    refused.push(plan.numbered.first_function + function);
                }
            }
        }
        Ok(refused)
    }

    /// Closes the links of the plans whose first function `gone` accepts.
    pub fn close(&mut self, keeper: &mut Keeper, gone: impl Fn(u32) -> bool) {
        let plans = self.plans.extract_if(.., |plan| gone(plan.numbered.first_function));
        plans.flat_map(|plan| plan.shards).filter_map(|shard| shard.link).for_each(|link| keeper.close(link));
    }
}
