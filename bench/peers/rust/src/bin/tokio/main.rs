//! Tokio's multi-threaded runtime or, under the name `tokio-current`, its current-thread one. Drivers are spawned,
//! since `block_on` would run them outside the pool.

mod bank;
mod build;
mod connections;
mod crawler;
mod programs;

use peers::*;
use std::future::{pending, poll_fn, Future};
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::task::Poll;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, Mutex, Notify, Semaphore};
use tokio::task::{spawn, unconstrained, yield_now, JoinHandle};

struct Tokio(&'static Runtime);

impl Tokio {
    fn multi_thread(workers: usize) -> Tokio {
        Tokio(leak(Builder::new_multi_thread().worker_threads(workers).enable_all().build().unwrap()))
    }

    /// The first thread in `block_on` runs every task. That is a new thread, so that `main` stays a plain one.
    fn current_thread() -> Tokio {
        let runtime = leak(Builder::new_current_thread().enable_all().build().unwrap());
        let started = Latch::new(1);
        std::thread::spawn(move || {
            runtime.block_on(async {
                started.count_down();
                pending::<()>().await
            })
        });
        started.wait();
        Tokio(runtime)
    }

    fn run<T: Send + 'static>(&self, driver: impl Future<Output = T> + Send + 'static) -> T {
        self.0.block_on(self.0.spawn(driver)).unwrap()
    }
}

impl Pool for Tokio {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(async move { task() });
    }
}

/// Lets one task wait for a number of detached ones.
struct WaitGroup(AtomicU64, Notify);

impl WaitGroup {
    fn new(count: u64) -> &'static WaitGroup {
        leak(WaitGroup(AtomicU64::new(count), Notify::new()))
    }

    fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn done(&self) {
        if self.0.fetch_sub(1, AcqRel) == 1 {
            self.1.notify_one();
        }
    }

    async fn wait(&self) {
        self.1.notified().await
    }
}

async fn sum(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut total = 0;
    for task in tasks {
        total += task.await.unwrap();
    }
    total
}

/// Spawns task(i) for each i below count, and waits for them.
async fn run_tasks<F: Future<Output = ()> + Send + 'static>(count: u64, task: impl Fn(u64) -> F) {
    let tasks: Vec<_> = (0..count).map(|i| spawn(task(i))).collect();
    for task in tasks {
        task.await.unwrap();
    }
}

async fn run_spawn(n: u64) {
    let (slots, group, start) = (new_slots(n), WaitGroup::new(n), Stopwatch::start());
    for (slot, i) in slots.iter().zip(0..) {
        spawn(async move {
            slot.store(i, Relaxed);
            group.done();
        });
    }
    group.wait().await;
    report_each("spawn", start, n);
    check_slots(slots);
}

/// The chain of calls fib(n - 2), fib(n - 4), ... is a loop, which spares a boxed future for each.
fn fib(mut n: u64) -> JoinHandle<u64> {
    spawn(async move {
        let mut forks = Vec::with_capacity(n as usize / 2);
        while n >= 2 {
            forks.push(fib(n - 1));
            n -= 2;
        }
        forks.reverse();
        n + sum(forks).await
    })
}

fn queens(board: Board) -> JoinHandle<u64> {
    spawn(async move {
        if board.rows == board.size {
            return 1;
        }
        let forks = board.safe_columns().map(|column| queens(board.with_queen(column))).collect();
        sum(forks).await
    })
}

fn tree(node: Node) -> JoinHandle<u64> {
    spawn(async move { 1 + sum((0..node.children).map(|k| tree(node.child(k))).collect()).await })
}

fn skynet(first: u64, leaves: u64) -> JoinHandle<u64> {
    spawn(async move {
        if leaves <= 1 {
            return first;
        }
        let step = leaves / 10;
        sum((0..10).map(|k| skynet(first + k * step, step)).collect()).await
    })
}

async fn run_future(n: u64) {
    let (n, mut total, start) = (n - n % 100, 0, Stopwatch::start());
    for first in (0..n).step_by(100) {
        total += sum((first..first + 100).map(|i| spawn(async move { i })).collect()).await;
    }
    report_each("future", start, n);
    check(total == (0..n).sum(), "future");
}

async fn run_yield(n: u64) {
    let start = Stopwatch::start();
    run_tasks(100, |_| async move {
        for _ in 0..n / 100 {
            yield_now().await;
        }
    })
    .await;
    report_each("yield", start, n / 100 * 100);
}

async fn run_pingpong(n: u64) {
    let ((ping, mut pings), (pong, mut pongs)) = (mpsc::channel::<u64>(1), mpsc::channel(1));
    let (mut counter, start) = (0, Stopwatch::start());
    spawn(async move {
        while let Some(value) = pings.recv().await {
            pong.send(value + 1).await.unwrap();
        }
    });
    for _ in 0..n {
        ping.send(counter).await.unwrap();
        counter = pongs.recv().await.unwrap();
    }
    report_each("pingpong", start, n);
    check(counter == n, "pingpong");
}

fn compute(span: Duration) {
    let start = Instant::now();
    while start.elapsed() < span {}
}

async fn run_pipeline(n: u64) {
    let ((sender, mut receiver), start) = (mpsc::channel::<u64>(1), Stopwatch::start());
    spawn(async move {
        for i in 0..n {
            compute(Duration::from_micros(20));
            sender.send(i).await.unwrap();
        }
    });
    for i in 0..n {
        check(receiver.recv().await == Some(i), "pipeline");
        compute(Duration::from_micros(20));
    }
    report_each("pipeline", start, n);
}

/// Tokio has no channel with several consumers, so this is async-channel, its usual companion.
async fn run_chan(n: u64) {
    let (sender, receiver) = async_channel::bounded(128);
    let (sender, receiver, total) = (leak(sender), leak(receiver), leak(AtomicU64::new(0)));
    let (each, start) = (n / 4, Stopwatch::start());
    run_tasks(8, |id| async move {
        let mut sum = 0;
        for i in 0..each {
            if id < 4 {
                sender.send(i).await.unwrap();
            } else {
                sum += receiver.recv().await.unwrap();
            }
        }
        total.fetch_add(sum, Relaxed);
    })
    .await;
    report_each("chan", start, each * 4);
    check(total.load(Relaxed) == 4 * (0..each).sum::<u64>(), "chan");
}

/// The lock that parks the task. `mutex_std` is the one Tokio's manual advises for so short a section.
async fn run_mutex(n: u64) {
    let (counter, each, start) = (leak(Mutex::new(0)), n / 64, Stopwatch::start());
    run_tasks(64, |_| async move {
        for _ in 0..each {
            *counter.lock().await += 1;
        }
    })
    .await;
    report_each("mutex", start, each * 64);
    check(*counter.lock().await == each * 64, "mutex");
}

async fn run_mutex_std(n: u64) {
    let (counter, each, start) = (leak(std::sync::Mutex::new(0)), n / 64, Stopwatch::start());
    run_tasks(64, |_| async move { (0..each).for_each(|_| *counter.lock().unwrap() += 1) }).await;
    report_each("mutex_std", start, each * 64);
    check(*counter.lock().unwrap() == each * 64, "mutex_std");
}

async fn run_limiter(n: u64) {
    let (limiter, inside) = (leak(Semaphore::new(8)), leak(AtomicU64::new(0)));
    let (each, start) = (n / 1000, Stopwatch::start());
    run_tasks(1000, |_| async move {
        for _ in 0..each {
            let _permit = limiter.acquire().await.unwrap();
            check(inside.fetch_add(1, Relaxed) < 8, "over the limit");
            yield_now().await;
            inside.fetch_sub(1, Relaxed);
        }
    })
    .await;
    report_each("limiter", start, each * 1000);
}

async fn run_limited(n: u64) {
    let limit = env_or("LIMIT", 1000);
    let (limiter, start) = (leak(Semaphore::new(limit as usize)), Stopwatch::start());
    for _ in 0..n {
        let permit = limiter.acquire().await.unwrap();
        spawn(async move { drop(permit) });
    }
    let _all = limiter.acquire_many(limit as u32).await.unwrap();
    report_each("limited", start, n);
}

/// A `Sleep` is armed by its first poll. The caller lifts the task's budget, or most polls would arm nothing.
async fn run_timer(n: u64) {
    let mut order = vec![0; n as usize];
    for i in 0..n {
        order[i as usize] = i as usize;
        order.swap(i as usize, (splitmix64(n + i) % (i + 1)) as usize);
    }
    let mut timers: Vec<_> = (0..n).map(|_| std::hint::black_box(None)).collect();
    let start = Stopwatch::start();
    poll_fn(|context| {
        for (slot, i) in timers.iter_mut().zip(0..) {
            let mut timer = Box::pin(tokio::time::sleep(Duration::from_millis(10_000 + splitmix64(i) % 60_000)));
            check(timer.as_mut().poll(context).is_pending(), "a timer fired");
            *slot = Some(timer);
        }
        Poll::Ready(())
    })
    .await;
    for &i in &order {
        timers[i] = None;
    }
    report_each("timer", start, n);
}

async fn run_sleep(n: u64) {
    let (late, start) = (new_slots(n * 10), Stopwatch::start());
    run_tasks(n, |task| async move {
        for i in task * 10..task * 10 + 10 {
            let due = Instant::now() + Duration::from_micros(1000 + splitmix64(i) % 19_001);
            tokio::time::sleep_until(due.into()).await;
            late[i as usize].store(due.elapsed().as_nanos() as u64, Relaxed);
        }
    })
    .await;
    let (_, cpu) = start.stop();
    report_percentiles("sleep", late);
    report("sleep_cpu", cpu / 1e6, "ms");
}

/// The event is a semaphore without permits: closing it wakes everyone, and it stays closed.
async fn run_park(n: u64) {
    let (arrived, event, finished) = (WaitGroup::new(n), leak(Semaphore::new(0)), WaitGroup::new(n));
    let (before, start) = (status_bytes(&["VmRSS:", "VmPTE:"]), Stopwatch::start());
    for _ in 0..n {
        spawn(async move {
            arrived.done();
            let _ = event.acquire().await;
            finished.done();
        });
    }
    arrived.wait().await;
    let parked = status_bytes(&["VmRSS:", "VmPTE:"]);
    event.close();
    finished.wait().await;
    report_each("park", start, n);
    report("park_bytes", (parked - before) / n as f64, "bytes");
}

async fn run_blocking(n: u64) {
    let start = Stopwatch::start();
    run_tasks(n, |_| async { (0..5).for_each(|_| std::thread::sleep(Duration::from_millis(20))) }).await;
    report_ms("blocking", start);
}

async fn serve(mut stream: TcpStream) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut buffer, mut matched) = (vec![0; 4096], 0);
    while let length @ 1.. = stream.read(&mut buffer).await? {
        for &byte in &buffer[..length] {
            matched = if byte == b"\r\n\r\n"[matched] { matched + 1 } else { (byte == b'\r') as usize };
            if matched == 4 {
                matched = 0;
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!").await?;
            }
        }
    }
    Ok(())
}

async fn run_http(port: u64) {
    let listener = TcpListener::bind(("127.0.0.1", port as u16)).await.unwrap();
    loop {
        spawn(serve(listener.accept().await.unwrap().0));
    }
}

fn main() {
    let is_current = std::env::args().next().unwrap().ends_with("tokio-current");
    let pool = if is_current { Tokio::current_thread() } else { Tokio::multi_thread(env_or("WORKERS", 2) as usize) };
    let _context = pool.0.enter();
    let join = |root: JoinHandle<u64>| pool.0.block_on(root).unwrap();
    run_workload(&[
        ("spawn", 1_000_000, tenth, &|n| pool.run(run_spawn(n))),
        ("submit", 1_000_000, tenth, &|n| run_submit(&pool, n)),
        ("fib", 32, |n| n.saturating_sub(5), &|n| measure_fib(n, |n| join(fib(n)))),
        ("nqueens", 12, |n| n.saturating_sub(2), &|n| measure_nqueens(n, |board| join(queens(board)))),
        ("tree", 10_000, tenth, &|n| measure_tree(n, |root| join(tree(root)))),
        ("skynet", 1_000_000, tenth, &|n| measure_skynet(n, |n| join(skynet(0, n)))),
        ("future", 1_000_000, tenth, &|n| pool.run(run_future(n))),
        ("yield", 5_000_000, tenth, &|n| pool.run(run_yield(n))),
        ("pingpong", 1_000_000, tenth, &|n| pool.run(run_pingpong(n))),
        ("pipeline", 10_000, tenth, &|n| pool.run(run_pipeline(n))),
        ("chan", 4_000_000, tenth, &|n| pool.run(run_chan(n))),
        ("mutex", 4_000_000, tenth, &|n| pool.run(run_mutex(n))),
        ("mutex_std", 4_000_000, tenth, &|n| pool.run(run_mutex_std(n))),
        ("limiter", 2_000_000, tenth, &|n| pool.run(run_limiter(n))),
        ("limited", 1_000_000, tenth, &|n| pool.run(run_limited(n))),
        ("timer", 1_000_000, tenth, &|n| pool.run(unconstrained(run_timer(n)))),
        ("sleep", 1_000, tenth, &|n| pool.run(run_sleep(n))),
        ("park", 100_000, |_| 0, &|n| pool.run(run_park(n))),
        ("wake", 1_000, tenth, &|n| run_wake(&pool, n)),
        ("blocking", 64, |_| 0, &|n| pool.run(run_blocking(n))),
        ("stages", 40_000, tenth, &|n| pool.run(programs::run_stages(n))),
        ("broadcast", 10_000, tenth, &|n| pool.run(programs::run_broadcast(n))),
        ("fanout", 30_000, tenth, &|n| pool.run(programs::run_fanout(n))),
        ("sieve", 12_000, tenth, &|n| pool.run(programs::run_sieve(n))),
        ("service", 500_000, tenth, &|n| pool.run(programs::run_service(n))),
        ("cache", 2_000_000, tenth, &|n| pool.run(programs::run_cache(n))),
        ("crawler", 100_000, tenth, &|n| pool.run(crawler::run(n))),
        ("build", 12, tenth, &|n| pool.run(build::run(n))),
        ("bank", 150_000, tenth, &|n| pool.run(bank::run(n))),
        ("connections", 60_000, tenth, &|n| pool.run(connections::run(n))),
        ("http", 8080, |_| 0, &|n| pool.run(run_http(n))),
    ]);
}
