//! bench/programs/build.c has the definition.

use crate::programs::churn;
use peers::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use tokio::sync::Semaphore;

const TARGETS: usize = 5000;
const SOURCES: usize = 100;
const DEPENDENCIES: usize = 3;
const ROUNDS: u64 = 50;

/// A join handle has only one reader. Here any number wait on a semaphore without permits, until it is closed.
struct Output {
    made: Semaphore,
    value: AtomicU64,
}

impl Output {
    fn set(&self, value: u64) {
        self.value.store(value, Relaxed);
        self.made.close();
    }

    async fn get(&self) -> u64 {
        let _ = self.made.acquire().await;
        self.value.load(Relaxed)
    }
}

fn dependencies(target: usize) -> impl Iterator<Item = usize> {
    let count = if target < SOURCES { 0 } else { DEPENDENCIES };
    (0..count).map(move |k| splitmix64((target * DEPENDENCIES + k) as u64) as usize % target)
}

async fn make(target: usize, outputs: Arc<[Output]>) {
    let mut inputs = target as u64;
    for dependency in dependencies(target) {
        inputs = inputs.wrapping_add(outputs[dependency].get().await);
    }
    outputs[target].set(churn(inputs, ROUNDS));
}

async fn build(expected: &[u64]) {
    let outputs: Arc<[_]> = (0..TARGETS).map(|_| Output { made: Semaphore::new(0), value: 0.into() }).collect();
    for target in 0..TARGETS {
        tokio::spawn(make(target, outputs.clone()));
    }
    for (output, &value) in outputs.iter().zip(expected) {
        check(output.get().await == value, "build");
    }
}

pub async fn run(n: u64) {
    let mut expected = vec![0; TARGETS];
    for target in 0..TARGETS {
        let inputs = dependencies(target).map(|dependency| expected[dependency]);
        expected[target] = churn(inputs.fold(target as u64, u64::wrapping_add), ROUNDS);
    }
    let start = Stopwatch::start();
    for _ in 0..n {
        build(&expected).await;
    }
    report_ms("build", start);
}
