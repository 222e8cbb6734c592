/* From a request to its reply. */
#ifndef HTTP_SERVER_ROUTES_H
#define HTTP_SERVER_ROUTES_H

#include "request.h"

typedef struct reply {
    int status;
    const char *headers; /* whole lines, or NULL */
    const char *body;    /* NULL for the name of the status */
    size_t body_size;
    char *owned; /* freed once the reply is sent */
} reply;

reply route(const request *asked);

/* The pool's and the server's counters, in Prometheus' text format. */
reply metrics(void);

#endif
