// What Python calls. A search runs on threads of its own, so the caller can work on its text meanwhile.
// It is built with INT8 as 0 or 1. Nothing here checks an id or a length: engine.py does.

#include <pthread.h>
#include <stddef.h>
#include <time.h>

#include "vectors.h"
#include "products.h"
#include "sharing.h"
#include "attention.h"
#include "network.h"
#include "scores.h"
#include "nodes.h"
#include "beam.h"
#include "worker.h"

const int32_t lanes = LANES, panel = PANEL, adds_pairs_in_16_bits = INT8 && !HAS_VNNI;

typedef struct {
    Offer offer;
    struct Job *job;
    pthread_t thread;
} Seat;

typedef struct Job {
    const Request *request;
    atomic_long next;
    atomic_int is_stopped, searchers, helpers;
    int started, running;
    pthread_mutex_t lock;
    pthread_cond_t has_ended;
    Seat seats[];
} Job;

// Says whether the memory sufficed.
static int search(Job *job, Worker *worker) {
    const Request *request = job->request;
    while (!job->is_stopped) {
        for (long index; worker->count < request->most_sentences && worker->tokens < request->most_tokens;) {
            if ((index = job->next++) >= request->sentences) break;
            if (!admit(worker, request->entries + index)) return 0;
        }
        if (!worker->count) break;
        run_members(worker, 0);
        if (!step(worker)) return 0;
    }
    return 1;
}

static void help(Job *job) {
    job->helpers++;
    for (unsigned spins = 0; job->searchers; pause_briefly(&spins))
        for (int at = 0; at < job->request->threads; at++)
            while (take_share(&job->seats[at].offer)) continue;
}

static void *work(void *argument) {
    Seat *seat = argument;
    Job *job = seat->job;
    job->searchers++;
    if (job->next < job->request->sentences) {
        Worker worker;
        if (!open_worker(&worker, job->request, &seat->offer, &job->helpers) || !search(job, &worker)) job->is_stopped = 1;
        close_worker(&worker);
    }
    job->searchers--;
    if (job->request->takes_help) help(job);
    pthread_mutex_lock(&job->lock);
    if (!--job->running) pthread_cond_broadcast(&job->has_ended);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

// NULL if not even one thread could be had. The request must last until `end_job`.
Job *start_job(const Request *request) {
    int64_t bytes = sizeof(Job) + request->threads * sizeof(Seat);
    Job *job = allocated(bytes);
    if (!job) return NULL;
    memset(job, 0, bytes);
    job->request = request;
    pthread_mutex_init(&job->lock, NULL), pthread_cond_init(&job->has_ended, NULL);
    pthread_mutex_lock(&job->lock);
    for (Seat *seat = job->seats; job->started < request->threads; seat++, job->started++, job->running++) {
        seat->job = job;
        if (pthread_create(&seat->thread, NULL, work, seat)) break;
    }
    pthread_mutex_unlock(&job->lock);
    return job->started ? job : (free(job), NULL);
}

// Waits for a tenth of a second at most, so that Python can see a signal.
int has_ended(Job *job) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += 100000000, until.tv_sec += until.tv_nsec / 1000000000, until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&job->lock);
    if (job->running) pthread_cond_timedwait(&job->has_ended, &job->lock, &until);
    int running = job->running;
    pthread_mutex_unlock(&job->lock);
    return !running;
}

// Stops it if need be. Says whether the memory sufficed.
int end_job(Job *job) {
    int has_failed = atomic_exchange(&job->is_stopped, 1);
    for (int at = 0; at < job->started; at++) pthread_join(job->seats[at].thread, NULL);
    pthread_mutex_destroy(&job->lock), pthread_cond_destroy(&job->has_ended);
    free(job);
    return !has_failed;
}

// For one sentence whose whole target is given as the opening: adds every layer's and head's cross-attention to
// `maps`, which is [opening, source from `map_start` on].
int map_attention(const Request *request, float *maps, int64_t map_start) {
    Worker worker;
    atomic_int nobody = 0;
    int has_memory = open_worker(&worker, request, NULL, &nobody) && admit(&worker, request->entries) &&
                     reserve(&worker.nodes, request->opening_length);
    if (has_memory) {
        run_members(&worker, 0);
        Node *last = chain_of(&worker.nodes, request->opening, request->opening_length);
        list_path(last, worker.paths);
        for (int at = 0; at < request->opening_length; at++)
            add_row(&worker, worker.sentences, (Node *)((char *)worker.paths[at] - offsetof(Node, kept)), worker.paths);
        worker.pass.maps = maps, worker.pass.map_start = map_start;
        run_members(&worker, 1);
    }
    close_worker(&worker);
    return has_memory;
}
