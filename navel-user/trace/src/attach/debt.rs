//! How long a service must be left alone, to make up for the time that was taken from it.

use std::time::{Duration, Instant};

pub struct Debt {
    repaid: Instant,
    /// When it was last brought up to date. Idle time before that is not saved up.
    booked: Instant,
    incurred: Instant,
}

impl Debt {
    pub fn new(now: Instant) -> Self {
        Self { repaid: now, booked: now, incurred: now }
    }

    /// Books the `seconds` that were taken since the last call, where `share` of the time may be.
    ///
    /// One rest makes up for `most` seconds at the most, so that work goes on even where no rest is enough.
    pub fn book(&mut self, now: Instant, seconds: f64, share: f64, most: f64) {
        if self.is_repaid(self.booked) {
            self.incurred = now;
        }
        let from = self.repaid.max(std::mem::replace(&mut self.booked, now));
        let rest = |seconds: f64| Duration::from_secs_f64(seconds / share);
        self.repaid = (from + rest(seconds)).min(self.incurred + rest(most));
    }

    pub fn is_repaid(&self, now: Instant) -> bool {
        now >= self.repaid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_made_up_for_and_a_trickle_leaves_no_debt() {
        let start = Instant::now();
        let (mut debt, at) = (Debt::new(start), |milliseconds| start + Duration::from_millis(milliseconds));
        debt.book(at(5_000), 0.001, 0.1, 1.0);
        assert!(debt.is_repaid(at(5_000)));
        debt.book(at(5_010), 0.03, 0.1, 1.0);
        assert!(!debt.is_repaid(at(5_290)) && debt.is_repaid(at(5_310)));
        debt.book(at(6_000), 60.0, 0.1, 1.0);
        debt.book(at(16_001), 60.0, 0.1, 1.0);
        assert!(debt.is_repaid(at(16_001)));
    }
}
