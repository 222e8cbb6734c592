//! The whole programs that communicate. bench/programs has their definitions.

use peers::*;
use std::future::pending;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::{spawn, yield_now, JoinHandle};
use tokio::time::{timeout_at, Instant};

fn churn(value: u64, rounds: u64) -> u64 {
    (0..rounds).fold(value, |value, _| splitmix64(value))
}

async fn wrapping_sum(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut total = 0u64;
    for task in tasks {
        total = total.wrapping_add(task.await.unwrap());
    }
    total
}

pub async fn run_stages(n: u64) {
    const ROUNDS: [u64; 8] = [10, 50, 400, 20, 200, 10, 100, 30];
    let start = Stopwatch::start();
    let (source, mut last) = mpsc::channel(16);
    spawn(async move {
        for i in 0..n {
            source.send(i).await.unwrap();
        }
    });
    for rounds in ROUNDS {
        let (output, next) = mpsc::channel(16);
        let mut input = std::mem::replace(&mut last, next);
        spawn(async move {
            while let Some(value) = input.recv().await {
                output.send(churn(value, rounds)).await.unwrap();
            }
        });
    }
    let mut results = Vec::with_capacity(n as usize);
    while let Some(value) = last.recv().await {
        results.push(value);
    }
    report_ms("stages", start);
    check(results.len() as u64 == n, "stages");
    check((0..n).step_by(16).all(|i| results[i as usize] == churn(i, ROUNDS.iter().sum())), "stages");
}

/// Tokio's own broadcast channel drops what a slow reader misses, so each actor has its own inboxes.
fn publish(n: u64, actors: u64) -> Vec<mpsc::Receiver<u64>> {
    let (senders, receivers): (Vec<_>, _) = (0..actors).map(|_| mpsc::channel(8)).unzip();
    spawn(async move {
        for message in 1..=n {
            for inbox in &senders {
                inbox.send(message).await.unwrap();
            }
        }
    });
    receivers
}

async fn act(mut first: mpsc::Receiver<u64>, mut second: mpsc::Receiver<u64>) -> u64 {
    let mut sum = 0;
    loop {
        tokio::select! {
            Some(message) = first.recv() => sum += message,
            Some(message) = second.recv() => sum += message,
            else => return sum,
        }
    }
}

pub async fn run_broadcast(n: u64) {
    const ACTORS: u64 = 64;
    let start = Stopwatch::start();
    let inboxes = publish(n, ACTORS).into_iter().zip(publish(n, ACTORS));
    let total = wrapping_sum(inboxes.map(|(first, second)| spawn(act(first, second))).collect()).await;
    report_ms("broadcast", start);
    check(total == ACTORS * n * (n + 1), "broadcast");
}

const CLIENTS: u64 = 200;
const CALLS: u64 = 8;

fn is_stuck(call: u64) -> bool {
    call % (199 * CALLS) == 0
}

async fn call_backend(call: u64) -> u64 {
    if is_stuck(call) {
        pending::<()>().await;
    }
    yield_now().await;
    churn(call, 20)
}

/// Only a stuck call is aborted, as in Skua and Go, where a call that does not wait runs to its end.
async fn fan_out(request: u64) -> u64 {
    let (deadline, first) = (Instant::now() + Duration::from_millis(10), request * CALLS);
    let calls: [_; CALLS as usize] = std::array::from_fn(|k| spawn(call_backend(first + k as u64)));
    let mut sum = 0u64;
    for (mut task, call) in calls.into_iter().zip(first..) {
        let answer = match timeout_at(deadline, &mut task).await {
            Ok(answer) => answer,
            Err(_) => {
                if is_stuck(call) {
                    task.abort();
                }
                task.await
            }
        };
        sum = sum.wrapping_add(answer.unwrap_or(0));
    }
    sum
}

async fn run_client(client: u64, n: u64) -> u64 {
    let mut sum = 0u64;
    for request in (client..n).step_by(CLIENTS as usize) {
        sum = sum.wrapping_add(fan_out(request).await);
    }
    sum
}

pub async fn run_fanout(n: u64) {
    let start = Stopwatch::start();
    let total = wrapping_sum((0..CLIENTS).map(|client| spawn(run_client(client, n))).collect()).await;
    report_ms("fanout", start);
    let answers = (0..n * CALLS).filter(|&call| !is_stuck(call)).map(|call| churn(call, 20));
    check(total == answers.fold(0, u64::wrapping_add), "fanout");
}
