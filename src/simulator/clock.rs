//! The periods of a match. Times are seconds since its kick-off.

pub const MINUTE: u32 = 60;

/// All figures are minutes.
#[derive(Clone, Copy)]
pub struct Period {
    start: u32,
    /// What the match clock shows at the start.
    from: u32,
    length: u32,
    added: u32,
}

/// The two halves, then those of extra time.
pub const PERIODS: [Period; 4] = [
    Period { start: 0, from: 0, length: 45, added: 2 },
    Period { start: 62, from: 45, length: 45, added: 4 },
    Period { start: 116, from: 90, length: 15, added: 1 },
    Period { start: 134, from: 105, length: 15, added: 0 },
];

impl Period {
    pub fn start(self) -> u32 {
        self.start * MINUTE
    }

    pub fn end(self) -> u32 {
        (self.start + self.length + self.added) * MINUTE
    }

    /// The share of this period that is still to be played.
    pub fn remaining(self, now: u32) -> f64 {
        let left = self.end() - now.clamp(self.start(), self.end());
        f64::from(left) / f64::from(self.end() - self.start())
    }
}

/// The index of the period that began last.
pub fn period_at(now: u32) -> usize {
    PERIODS.iter().rposition(|period| period.start() <= now).unwrap_or(0)
}

/// The minute and the added time, as in 45+2. The clock stops at a period's end.
pub fn minute_at(now: u32) -> (u32, u32) {
    let period = PERIODS[period_at(now)];
    let minute = (now - period.start()) / MINUTE + 1;
    let added = if now < period.end() { minute.saturating_sub(period.length) } else { 0 };
    (period.from + minute.min(period.length), added)
}
