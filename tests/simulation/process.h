/* A simulated process, and the mishaps that can befall it. */
#ifndef TESTS_SIMULATION_PROCESS_H
#define TESTS_SIMULATION_PROCESS_H

struct mishap {
    enum mishap_kind {
        MISHAP_KILL,
        MISHAP_STOP,    /* SIGTERM */
        MISHAP_PAUSE,   /* SIGSTOP, and SIGCONT after `seconds` */
        MISHAP_CUT_OFF, /* from Kafka, for `seconds` */
        MISHAP_REFUSAL, /* Kafka fails its next transaction, or does not say that it succeeded */
    } kind;
    double seconds;
};

struct process {
    const char *name;
    int id;

    /* A killed process reaches nothing any more and is told to stop, so that it frees its memory.
     */
    bool is_killed;
    bool is_told_to_stop, is_told_to_reload;
    bool is_refused;
    bool has_served; /* it has claimed shards */
    double paused_until, cut_off_until;
    int mishap_count;
    double disturbed_until; /* when the last mishap ends; 0 if there was none */

    struct mishap ambush;
    int steps_to_ambush; /* 0 for none */
};

void process_suffer(struct process *process, struct mishap mishap);

/* The steps of a transaction take little time, so a mishap at a random moment would seldom fall
 * between two. This one strikes at the process's so-manyth next process_step(). */
void process_ambush(struct process *process, struct mishap mishap, int steps);

/* The current process is about to change something outside it, or has just done so. */
void process_step(void);

bool process_is_paused(const struct process *process);
bool process_is_cut_off(const struct process *process);

#endif
