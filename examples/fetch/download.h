/* One transfer by libcurl, in blocking style. */
#ifndef FETCH_DOWNLOAD_H
#define FETCH_DOWNLOAD_H

#include <curl/curl.h>
#include <skua/skua.h>
#include <stdio.h>

typedef struct download {
    const char *url;
    FILE *copy; /* receives the body, unless NULL */
    long status;
    uint64_t bytes;
    char error[CURL_ERROR_SIZE];
} download;

/* Fetches an http or https URL, following redirects. The task is parked whenever libcurl would block, so cancellation
 * and deadlines end it. Fills in `status` and `bytes` and returns true, or fills in `error`. */
bool download_run(download *self);

#endif
