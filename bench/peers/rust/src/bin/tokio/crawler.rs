//! bench/programs/crawler.c has the definition.

use crate::programs::churn;
use crate::WaitGroup;
use peers::*;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use tokio::sync::Semaphore;

const LIMIT: usize = 64;
const LINKS: u64 = 4;

struct Site {
    visited: Vec<AtomicBool>,
    digests: Vec<AtomicU64>,
    permits: Semaphore,
    pending: &'static WaitGroup,
}

fn fetch(page: u64) -> u64 {
    churn(page, 30 + splitmix64(page) % 91)
}

fn link_of(page: u64, k: u64, pages: u64) -> u64 {
    match k {
        0 | 1 => 2 * page + 1 + k,
        _ => splitmix64(page * LINKS + k) % pages,
    }
}

/// The new task takes the permit. If its parent waited for one, the crawl would deadlock.
fn follow(web: &'static Site, page: u64) {
    let pages = web.visited.len() as u64;
    if page >= pages || web.visited[page as usize].swap(true, SeqCst) {
        return;
    }
    web.pending.add();
    tokio::spawn(async move {
        let _permit = web.permits.acquire().await.unwrap();
        let digest = &web.digests[page as usize];
        digest.store(digest.load(Relaxed).wrapping_add(fetch(page)), Relaxed);
        (0..LINKS).for_each(|k| follow(web, link_of(page, k, pages)));
        web.pending.done();
    });
}

pub async fn run(n: u64) {
    let start = Stopwatch::start();
    let web = leak(Site {
        visited: (0..n).map(|_| AtomicBool::new(false)).collect(),
        digests: (0..n).map(|_| AtomicU64::new(0)).collect(),
        permits: Semaphore::new(LIMIT),
        pending: WaitGroup::new(0),
    });
    follow(web, 0);
    web.pending.wait().await;
    report_ms("crawler", start);
    check(web.digests.iter().zip(0..).all(|(digest, page)| digest.load(Relaxed) == fetch(page)), "crawler");
}
