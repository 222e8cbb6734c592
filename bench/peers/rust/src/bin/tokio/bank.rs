//! bench/programs/bank.c has the definition. Each account holds the others' senders, so a message ends it.

use crate::run_tasks;
use peers::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::{mpsc, oneshot};

const ACCOUNTS: u64 = 1000;
const TELLERS: usize = 64;
const OPENING_BALANCE: i64 = 500;

#[derive(Debug)]
enum Message {
    Pay { payee: usize, amount: i64, reply: oneshot::Sender<bool> },
    Deposit { amount: i64, reply: oneshot::Sender<bool> },
    Close,
}

/// The payer, the payee and the amount.
fn transfer_of(i: usize) -> (usize, usize, i64) {
    let random = |k, below| splitmix64(3 * i as u64 + k) % below;
    (random(0, ACCOUNTS) as usize, random(1, ACCOUNTS) as usize, 1 + random(2, 100) as i64)
}

/// Gives the closing balance.
async fn keep_account(mut mailbox: mpsc::Receiver<Message>, accounts: &[mpsc::Sender<Message>]) -> i64 {
    let mut balance = OPENING_BALANCE;
    loop {
        match mailbox.recv().await.unwrap() {
            Message::Deposit { amount, reply } => {
                balance += amount;
                reply.send(true).unwrap();
            }
            Message::Pay { amount, reply, .. } if balance < amount => reply.send(false).unwrap(),
            Message::Pay { payee, amount, reply } => {
                balance -= amount;
                accounts[payee].send(Message::Deposit { amount, reply }).await.unwrap();
            }
            Message::Close => return balance,
        }
    }
}

fn audit(mut balances: Vec<i64>, confirmed: &[AtomicBool]) {
    check(balances.iter().all(|&balance| balance >= 0), "an account is overdrawn");
    for (payer, payee, amount) in (0..confirmed.len()).filter(|&i| confirmed[i].load(Relaxed)).map(transfer_of) {
        balances[payer] += amount;
        balances[payee] -= amount;
    }
    check(balances.iter().all(|&balance| balance == OPENING_BALANCE), "bank");
}

pub async fn run(n: u64) {
    let confirmed: &Vec<_> = leak((0..n).map(|_| AtomicBool::new(true)).collect());
    let start = Stopwatch::start();
    let (accounts, mailboxes): (Vec<_>, Vec<_>) = (0..ACCOUNTS).map(|_| mpsc::channel(TELLERS)).unzip();
    let accounts = leak(accounts);
    let keepers: Vec<_> = mailboxes.into_iter().map(|mailbox| tokio::spawn(keep_account(mailbox, accounts))).collect();
    run_tasks(TELLERS as u64, |teller| async move {
        for i in (teller as usize..confirmed.len()).step_by(TELLERS) {
            let ((payer, payee, amount), (reply, answer)) = (transfer_of(i), oneshot::channel());
            accounts[payer].send(Message::Pay { payee, amount, reply }).await.unwrap();
            confirmed[i].store(answer.await.unwrap(), Relaxed);
        }
    })
    .await;
    for account in accounts {
        account.send(Message::Close).await.unwrap();
    }
    let mut balances = Vec::new();
    for keeper in keepers {
        balances.push(keeper.await.unwrap());
    }
    report_ms("bank", start);
    audit(balances, confirmed);
}
