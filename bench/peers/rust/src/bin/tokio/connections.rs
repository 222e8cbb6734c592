//! bench/programs/connections.c has the definition. The pool is a semaphore and a list, as in the usual crates.

use crate::programs::{churn, wrapping_sum};
use peers::*;
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::{mpsc, Semaphore};
use tokio::time::timeout;

const CLIENTS: u64 = 200;
const CONNECTIONS: usize = 16;
const ROUNDS: u64 = 20;
const IGNORE_EVERY: u64 = 5000;

struct Connection {
    queries: mpsc::Sender<(u64, u64)>,
    answers: mpsc::Receiver<u64>,
}

struct Database {
    permits: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

fn connect() -> Connection {
    let ((queries, mut asked), (answer, answers)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(async move {
        while let Some((number, attempt)) = asked.recv().await {
            if attempt > 0 || number % IGNORE_EVERY != 0 {
                let _ = answer.send(churn(number, ROUNDS)).await; // the client may have given up
            }
        }
    });
    Connection { queries, answers }
}

async fn try_query(db: &Database, number: u64, attempt: u64) -> Option<u64> {
    let _permit = timeout(Duration::from_secs(1), db.permits.acquire()).await.ok()?;
    let mut link = db.idle.lock().unwrap().pop().unwrap();
    link.queries.send((number, attempt)).await.unwrap();
    let answer = timeout(Duration::from_millis(2), link.answers.recv()).await.ok().flatten();
    if answer.is_none() {
        link = connect();
    }
    db.idle.lock().unwrap().push(link);
    answer
}

async fn run_client(db: &Database, client: u64, n: u64) -> u64 {
    let mut sum = 0u64;
    for number in (client..n).step_by(CLIENTS as usize) {
        for attempt in 0.. {
            if let Some(answer) = try_query(db, number, attempt).await {
                sum = sum.wrapping_add(answer);
                break;
            }
        }
    }
    sum
}

pub async fn run(n: u64) {
    let start = Stopwatch::start();
    let idle = Mutex::new((0..CONNECTIONS).map(|_| connect()).collect());
    let db = leak(Database { permits: Semaphore::new(CONNECTIONS), idle });
    let total = wrapping_sum((0..CLIENTS).map(|client| tokio::spawn(run_client(db, client, n))).collect()).await;
    report_ms("connections", start);
    check(total == (0..n).map(|number| churn(number, ROUNDS)).fold(0, u64::wrapping_add), "connections");
    db.idle.lock().unwrap().clear();
}
