/* Weakens one memory ordering by one step, chosen at run time, so that tools/weaken needs no further builds. */
#include "checker/checker.h"

#include <stdio.h>
#include <string.h>

static bool listing;
static const char *chosen;

void sites_list_weakenings(void) { listing = true; }
void sites_weaken(const char *weakening) { chosen = weakening; }

const char *site_operation_name(const model_site *site) {
    static const char *const names[] = {"load",     "store",     "exchange", "fetch_add",   "fetch_sub",
                                        "fetch_or", "fetch_and", "cas",      "light_fence", "heavy_fence"};
    return names[site->operation];
}

const char *site_order_name(model_order order) {
    static const char *const names[] = {"relaxed", "acquire", "release", "acq_rel", "seq_cst"};
    return names[order];
}

static bool is_one_step_down(model_operation operation, model_order from, model_order to) {
    switch (from) {
    case MODEL_relaxed: return false;
    case MODEL_acq_rel: return to == MODEL_acquire || to == MODEL_release;
    case MODEL_seq_cst:
        if (operation == MODEL_light_fence || operation == MODEL_heavy_fence) return to == MODEL_relaxed;
        return to == (operation == MODEL_load    ? MODEL_acquire
                      : operation == MODEL_store ? MODEL_release
                                                 : MODEL_acq_rel);
    default: return to == MODEL_relaxed;
    }
}

/* `order` is one of the site's two. */
static void offer(model_site *site, model_order *order, model_operation acts_as, const char *label) {
    const model_order from = *order;
    for (model_order to = MODEL_relaxed; to < MODEL_seq_cst; to++) {
        if (!is_one_step_down(acts_as, from, to)) continue;
        char name[1024];
        (void)snprintf(name, sizeof name, "%s:%d: %s(%s) %s%s to %s", site->file, site->line, site_operation_name(site),
                       site->object, label, site_order_name(from), site_order_name(to));
        if (listing) puts(name);
        if (chosen && strcmp(name, chosen) == 0) *order = to;
    }
}

void site_reach(model_site *site) {
    site->reached = true;
    offer(site, &site->order, site->operation, "");
    offer(site, &site->failure, MODEL_load, "on failure ");
}
