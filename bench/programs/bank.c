/* bank: 64 tellers share N random transfers of 1 to 100 between 1,000 accounts, which open with 500 each. An account is
 * a task with a mailbox. A teller writes to the payer, and waits for a reply. The payer refuses if it has too little,
 * or else writes to the payee, which confirms. A mailbox has room for a message from every teller. */
#include "common/channels.h"
#include "programs/programs.h"

enum { ACCOUNTS = 1000, TELLERS = 64, OPENING_BALANCE = 500 };

typedef struct transfer {
    long payer, payee, amount;
} transfer;

typedef struct message {
    bool is_deposit;
    long payee, amount;
    skua_chan *reply;
} message;

typedef struct account {
    skua_chan *mailbox;
    long closing_balance;
} account;

static account accounts[ACCOUNTS];
static bool *confirmed; /* for each transfer */

static transfer transfer_of(long i) {
    return (transfer){random_below(3 * i, ACCOUNTS), random_below(3 * i + 1, ACCOUNTS),
                      1 + random_below(3 * i + 2, 100)};
}

static void post(long to, message letter) { MUST(skua_chan_send(accounts[to].mailbox, &letter, SKUA_FOREVER)); }

static int keep_account(void *arg) {
    account *self = arg;
    long balance = OPENING_BALANCE;
    message next;
    while (skua_chan_recv(self->mailbox, &next, SKUA_FOREVER) == 0) {
        if (next.is_deposit) {
            balance += next.amount;
            send_long(next.reply, true);
        } else if (balance < next.amount) {
            send_long(next.reply, false);
        } else {
            balance -= next.amount;
            next.is_deposit = true;
            post(next.payee, next);
        }
    }
    self->closing_balance = balance;
    return 0;
}

static void run_teller(long teller, void *transfers) {
    skua_chan *const reply = new_chan(1);
    for (long i = teller; i < from_arg(transfers); i += TELLERS) {
        const transfer order = transfer_of(i);
        post(order.payer, (message){false, order.payee, order.amount, reply});
        confirmed[i] = recv_long(reply, SKUA_FOREVER);
    }
    skua_chan_destroy(reply);
}

/* Which transfers are refused depends on their order. Undoing the others must give the opening balances. */
static void audit(long transfers) {
    for (long i = 0; i < ACCOUNTS; i++) check(accounts[i].closing_balance >= 0, "an account is overdrawn");
    for (long i = 0; i < transfers; i++) {
        if (!confirmed[i]) continue;
        const transfer order = transfer_of(i);
        accounts[order.payer].closing_balance += order.amount;
        accounts[order.payee].closing_balance -= order.amount;
    }
    for (long i = 0; i < ACCOUNTS; i++) check(accounts[i].closing_balance == OPENING_BALANCE, "bank");
}

void run_bank(long n) {
    confirmed = new_array(n, sizeof *confirmed);
    const stopwatch start = stopwatch_start();
    skua_group *keepers = NULL;
    MUST(skua_group_create(&keepers, NULL));
    for (long i = 0; i < ACCOUNTS; i++) {
        MUST(skua_chan_create(&accounts[i].mailbox, sizeof(message), TELLERS));
        MUST(skua_group_spawn(keepers, keep_account, &accounts[i]));
    }
    run_tasks(TELLERS, run_teller, to_arg(n));
    for (long i = 0; i < ACCOUNTS; i++) MUST(skua_chan_close(accounts[i].mailbox));
    MUST(skua_group_wait(keepers, NULL, SKUA_FOREVER));
    report_ms("bank", start);

    audit(n);
    skua_group_destroy(keepers);
    for (long i = 0; i < ACCOUNTS; i++) skua_chan_destroy(accounts[i].mailbox);
    free(confirmed);
}
