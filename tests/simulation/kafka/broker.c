#include "tests/simulation/kafka/broker.h"

#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/client.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static const double STEP_SECONDS = 0.02;
static const double SLOW_PROBABILITY = 0.005, SLOW_FACTOR = 30;

static struct process process = {.name = "kafka"};
static struct task *task;
static double usual_latency;
static int64_t fetch_limit;

static void *run(void *)
{
    while (!process.is_told_to_stop) {
        scheduler_sleep(chance_between(0, STEP_SECONDS));
        for (rd_kafka_t *client = clients; client; client = client->next)
            client_advance(client);
        transactions_advance();
        group_advance();
    }
    return NULL;
}

void broker_start(void)
{
    usual_latency = chance_between(0.001, 0.01);
    fetch_limit = 4 + (int64_t)chance_below(chance_of(0.6) ? 10 : 1000);
    task = task_start(&process, run, NULL);
}

void broker_stop(void)
{
    process.is_told_to_stop = true;
    task_join(task);
    if (clients)
        trace_failure("%s left a connection to Kafka open", clients->process->name);
}

double broker_latency(void)
{
    return chance_between(0, usual_latency) * (chance_of(SLOW_PROBABILITY) ? SLOW_FACTOR : 1);
}

int64_t broker_fetch_limit(void)
{
    return fetch_limit;
}
