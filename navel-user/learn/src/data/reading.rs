//! The numbers in a profile, in the few bytes that a table keeps of each.

use navel_profile::{Counted, Kind};

/// How often a feature occurred, if that is known exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Count(u32);

impl Count {
    const INEXACT: Self = Self(u32::MAX);

    fn new(count: u64, exact: bool) -> Self {
        u32::try_from(count).ok().filter(|_| exact).map_or(Self::INEXACT, Self)
    }

    pub fn exact(self) -> Option<u32> {
        (self != Self::INEXACT).then_some(self.0)
    }

    /// Whether the feature occurred. A retired function did run, but a tree or a path
    /// that could have held one may really have been another.
    pub fn is_present(self, kind: Kind) -> Option<bool> {
        (self != Self::INEXACT || !matches!(kind, Kind::Ctp | Kind::Pp)).then_some(self.0 > 0)
    }

    pub fn add(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

/// One feature of one run.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub id: u64,
    pub count: Count,
    pub kind: Kind,
    pub depth: u8,
}

impl Reading {
    pub fn of(feature: impl Into<Counted>) -> Self {
        let Counted { id, count, kind, depth, exact } = feature.into();
        Self { id, count: Count::new(count, exact), kind, depth }
    }
}

/// A run's sum of counts for each kind that has shares.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals([Count; 3]);

impl Totals {
    /// Shares are whole parts of this, so that they compare as counts do.
    pub const WHOLE: u32 = 1_000_000_000;

    pub fn add(&mut self, reading: &Reading) {
        if let Some(slot) = Self::slot(reading.kind) {
            self.0[slot].add(reading.count);
        }
    }

    /// Unknown unless every count of the kind is exact.
    pub fn share(&self, kind: Kind, count: Count) -> Option<u32> {
        let total = self.0[Self::slot(kind)?].exact()?.max(1);
        Some((f64::from(count.exact()?) * f64::from(Self::WHOLE) / f64::from(total)) as u32)
    }

    fn slot(kind: Kind) -> Option<usize> {
        [Kind::Fc, Kind::Ctp, Kind::Pp].iter().position(|other| *other == kind)
    }
}
