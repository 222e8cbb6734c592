//! The whole programs that communicate. bench/programs has their definitions.

use peers::*;
use std::future::pending;
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn, yield_now, JoinHandle};
use tokio::time::{timeout_at, Instant};

pub fn churn(value: u64, rounds: u64) -> u64 {
    (0..rounds).fold(value, |value, _| splitmix64(value))
}

pub async fn wrapping_sum(tasks: Vec<JoinHandle<u64>>) -> u64 {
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

/// Gives the sum of its own prime and of those further down the chain.
fn start_filter(mut input: mpsc::Receiver<u64>) -> JoinHandle<u64> {
    spawn(async move {
        let Some(prime) = input.recv().await else { return 0 };
        let (output, next) = mpsc::channel(1);
        let rest = start_filter(next);
        while let Some(number) = input.recv().await {
            if number % prime != 0 {
                output.send(number).await.unwrap();
            }
        }
        drop(output);
        prime + rest.await.unwrap()
    })
}

pub async fn run_sieve(n: u64) {
    let start = Stopwatch::start();
    let (numbers, first) = mpsc::channel(1);
    let filters = start_filter(first);
    for number in 2..=n {
        numbers.send(number).await.unwrap();
    }
    drop(numbers);
    let sum = filters.await.unwrap();
    report_ms("sieve", start);
    let is_prime = |number: &u64| (2..).take_while(|d| d * d <= *number).all(|d| number % d != 0);
    check(sum == (2..=n).filter(is_prime).sum(), "sieve");
}

/// A reply comes by a one-shot channel, and a server ends when the queue closes, as is usual here.
pub async fn run_service(n: u64) {
    const CALLERS: u64 = 256;
    const ROUNDS: u64 = 5;
    let start = Stopwatch::start();
    let (requests, queue) = async_channel::bounded::<(u64, oneshot::Sender<u64>)>(64);
    for queue in vec![queue; 8] {
        spawn(async move {
            while let Ok((question, reply)) = queue.recv().await {
                reply.send(churn(question, ROUNDS)).unwrap();
            }
        });
    }
    let call = |client| {
        let requests = requests.clone();
        spawn(async move {
            let mut sum = 0u64;
            for question in (client..n).step_by(CALLERS as usize) {
                let (reply, answer) = oneshot::channel();
                requests.send((question, reply)).await.unwrap();
                sum = sum.wrapping_add(answer.await.unwrap());
            }
            sum
        })
    };
    let total = wrapping_sum((0..CALLERS).map(call).collect()).await;
    report_ms("service", start);
    check(total == (0..n).map(|question| churn(question, ROUNDS)).fold(0, u64::wrapping_add), "service");
}

const SHARDS: usize = 256;
const SLOTS: usize = 64;
const CACHE_ROUNDS: u64 = 30;

/// The standard mutex, which Tokio recommends where no lock is held across an await.
#[repr(align(64))]
struct Shard(Mutex<[(u64, u64); SLOTS]>);

fn key_of(lookup: u64) -> u64 {
    1 + splitmix64(lookup) % 20_000
}

fn look_up(shards: &[Shard; SHARDS], key: u64) -> u64 {
    let (home, place) = (&shards[key as usize % SHARDS].0, key as usize / SHARDS % SLOTS);
    let (found, value) = home.lock().unwrap()[place];
    if found == key {
        return value;
    }
    let value = churn(key, CACHE_ROUNDS);
    home.lock().unwrap()[place] = (key, value);
    value
}

pub async fn run_cache(n: u64) {
    const READERS: u64 = 128;
    let shards = leak(std::array::from_fn(|_| Shard(Mutex::new([(0, 0); SLOTS]))));
    let start = Stopwatch::start();
    let read = |client| {
        let values = (client..n).step_by(READERS as usize).map(|i| look_up(shards, key_of(i)));
        spawn(async move { values.fold(0, u64::wrapping_add) })
    };
    let total = wrapping_sum((0..READERS).map(read).collect()).await;
    report_ms("cache", start);
    check(total == (0..n).map(|i| churn(key_of(i), CACHE_ROUNDS)).fold(0, u64::wrapping_add), "cache");
}
