//! Where the time goes, for `--timings`.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The time of each stage, summed over all threads, in the order in which the stages first ended.
pub(crate) type Timings = Arc<Mutex<Vec<(&'static str, Duration)>>>;

/// Does nothing unless timings are wanted.
pub(crate) struct Stopwatch(Option<(Timings, Instant)>);

impl Stopwatch {
    pub(crate) fn start(options: &crate::Options) -> Self {
        Self(
            options
                .timings
                .clone()
                .map(|timings| (timings, Instant::now())),
        )
    }

    /// Counts the time since the last lap towards a stage.
    pub(crate) fn lap(&mut self, stage: &'static str) {
        let Some((timings, start)) = &mut self.0 else {
            return;
        };
        let (time, mut timings) = (
            start.elapsed(),
            timings.lock().unwrap_or_else(PoisonError::into_inner),
        );
        *start += time;
        match timings.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += time,
            None => timings.push((stage, time)),
        }
    }
}
