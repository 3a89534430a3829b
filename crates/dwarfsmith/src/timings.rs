//! Measures how long each stage of compilation takes, for `--timings`.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Options;

/// The time spent in one stage, summed over all threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StageTime {
    pub(crate) stage: &'static str,
    pub(crate) time: Duration,
}

/// The totals that all threads add to, in the order in which the stages first ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timings(Arc<Mutex<Vec<StageTime>>>);

impl Timings {
    fn add(&self, stage: &'static str, time: Duration) {
        let mut totals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match totals.iter_mut().find(|total| total.stage == stage) {
            Some(total) => total.time += time,
            None => totals.push(StageTime { stage, time }),
        }
    }

    #[cfg(feature = "command")]
    pub(crate) fn totals(&self) -> Vec<StageTime> {
        let totals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        totals.clone()
    }
}

/// Times consecutive stages on one thread. It does nothing unless timings were asked for.
pub(crate) struct Stopwatch(Option<Running>);

struct Running {
    timings: Timings,
    lap_start: Instant,
}

impl Stopwatch {
    pub(crate) fn start(options: &Options) -> Self {
        let running = options.timings.clone().map(|timings| Running {
            timings,
            lap_start: Instant::now(),
        });
        Self(running)
    }

    /// Counts the time since the last lap towards a stage.
    pub(crate) fn lap(&mut self, stage: &'static str) {
        let Some(running) = &mut self.0 else { return };
        let time = running.lap_start.elapsed();
        running.lap_start += time;
        running.timings.add(stage, time);
    }
}
