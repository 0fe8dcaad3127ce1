#include "ingest/kafka/client.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>

#include "core/arena.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"

enum { CONNECT_SECONDS = 10, REFUSED_SECONDS = 2, DISCONNECT_SECONDS = 1, ATTEMPT_MILLIS = 1000 };

enum { API_FETCH = 1, API_LIST_OFFSETS = 2 }; /* as Kafka's protocol numbers them */

struct kafka_client {
    rd_kafka_t *handle;
    const char *brokers;
    atomic_bool is_connected; /* until then, trouble goes into one error instead of the log */
    bool all_brokers_failed;
    _Atomic int64_t break_count;

    pthread_mutex_t lock;
    char trouble[512]; /* why a connection last failed; librdkafka's threads write it */

    rd_kafka_resp_err_t delivery_failure;
    char delivery_topic[256];
};

/* Exactness depends on these, or a flag sets them. */
static const char *const RESERVED_PROPERTIES[] = {
    "allow.auto.create.topics", "auto.offset.reset",    "bootstrap.servers",
    "metadata.broker.list",     "enable.auto.commit",   "enable.auto.offset.store",
    "enable.idempotence",       "enable.partition.eof", "isolation.level",
    "transactional.id",
};

static const struct kafka_property COMMON_PROPERTIES[] = {
    {"client.id", "tally"},
    {"allow.auto.create.topics", "false"},
    {"check.crcs", "true"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"reconnect.backoff.max.ms", "2000"},
    {"log.connection.close", "false"},
    {NULL, NULL},
};

/* What exactness rests on: committed records only, from offsets that tally alone chooses. */
static const struct kafka_property CONSUMER_PROPERTIES[] = {
    {"isolation.level", "read_committed"},
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "error"},
    {"enable.partition.eof", "true"}, /* how positions pass a last transaction marker */
    {NULL, NULL},
};

/* A tuning that librdkafka has had only since 2.2. */
#define RECENT_PROPERTY "fetch.queue.backoff.ms"

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *line)
{
    struct kafka_client *client = rd_kafka_opaque(handle);
    if (level == LOG_DEBUG) {
        log_info("Kafka %s: %s", facility, line);
        return;
    }
    /* Two warnings are routine: a producer is given a consumer's properties or the reverse, and a
     * first transaction waits for its coordinator. */
    if (level > LOG_WARNING || strcmp(facility, "CONFWARN") == 0 || strcmp(facility, "GETPID") == 0)
        return;
    const char *after_thread = strstr(line, "]: ");
    const char *message = after_thread ? after_thread + 3 : line;
    if (strcmp(facility, "FAIL") == 0) {
        pthread_mutex_lock(&client->lock);
        snprintf(client->trouble, sizeof client->trouble, "%s", message);
        pthread_mutex_unlock(&client->lock);
    }
    if (client->is_connected)
        log_warning("Kafka: %s", message);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque)
{
    (void)handle;
    (void)reason; /* on_log() has had it */
    struct kafka_client *client = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !client->is_connected)
        client->all_brokers_failed = true;
}

/* Each connection has a thread of its own. Those that serve no log may be closed for idling. */
static thread_local bool is_serving_logs;

static rd_kafka_resp_err_t on_request(rd_kafka_t *handle, int socket, const char *broker,
                                      int32_t id, int16_t api, int16_t version, int32_t serial,
                                      size_t size, void *opaque)
{
    (void)handle, (void)socket, (void)broker, (void)id;
    (void)version, (void)serial, (void)size, (void)opaque;
    is_serving_logs |= api == API_FETCH || api == API_LIST_OFFSETS;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_broker_state(rd_kafka_t *handle, int32_t id, const char *protocol,
                                           const char *host, int port, const char *state,
                                           void *opaque)
{
    (void)handle, (void)id, (void)protocol, (void)host, (void)port;
    struct kafka_client *client = opaque;
    if (is_serving_logs && strcmp(state, "DOWN") == 0) {
        is_serving_logs = false;
        client->break_count++;
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *opaque,
                                  char *cause, size_t cause_size)
{
    (void)conf, (void)cause, (void)cause_size;
    rd_kafka_interceptor_add_on_request_sent(handle, "tally", on_request, NULL);
    return rd_kafka_interceptor_add_on_broker_state_change(handle, "tally", on_broker_state,
                                                           opaque);
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque)
{
    (void)handle;
    struct kafka_client *client = opaque;
    if (!message->err || client->delivery_failure)
        return;
    client->delivery_failure = message->err;
    snprintf(client->delivery_topic, sizeof client->delivery_topic, "%s",
             rd_kafka_topic_name(message->rkt));
}

/* Accepts NULL. */
static bool set_own_properties(rd_kafka_conf_t *conf, const struct kafka_property *properties,
                               struct error *error)
{
    for (const struct kafka_property *own = properties; own && own->name; own++) {
        char cause[512];
        rd_kafka_conf_res_t result =
            rd_kafka_conf_set(conf, own->name, own->value, cause, sizeof cause);
        bool is_too_recent =
            result == RD_KAFKA_CONF_UNKNOWN && strcmp(own->name, RECENT_PROPERTY) == 0;
        if (result != RD_KAFKA_CONF_OK && !is_too_recent)
            return error_set(error, "librdkafka %s: %s", rd_kafka_version_str(), cause);
    }
    return true;
}

/* A line of a key or a password can hold "=" too, and must not be shown as a name. */
static bool looks_like_name(const char *name)
{
    return strchr(name, '.') && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz.")];
}

static bool set_named_property(rd_kafka_conf_t *conf, const char *name, const char *value,
                               struct error *error)
{
    /* librdkafka takes a topic's properties with or without this. */
    const char *bare = strncmp(name, "topic.", strlen("topic.")) ? name : name + strlen("topic.");
    for (size_t i = 0; i < COUNT_OF(RESERVED_PROPERTIES); i++) {
        if (strcmp(bare, RESERVED_PROPERTIES[i]) == 0)
            return error_set(error, "tally sets the Kafka property %s itself: leave it out", name);
    }
    char quotes_the_value[512];
    switch (rd_kafka_conf_set(conf, name, value, quotes_the_value, sizeof quotes_the_value)) {
    case RD_KAFKA_CONF_OK:
        return true;
    case RD_KAFKA_CONF_INVALID:
        return error_set(error, "librdkafka %s does not accept this value for %s",
                         rd_kafka_version_str(), name);
    default:
        return error_set(error, "librdkafka %s has no property %s", rd_kafka_version_str(),
                         looks_like_name(name) ? name : "of this name");
    }
}

static bool set_user_property(rd_kafka_conf_t *conf, struct text line, struct error *error)
{
    const char *equals = line.length ? memchr(line.bytes, '=', line.length) : NULL;
    if (!equals)
        return error_set(error, "expected a Kafka property as NAME=VALUE");
    size_t name_length = (size_t)(equals - line.bytes);
    struct arena arena = {0};
    char *name = arena_string(&arena, text_trim((struct text){line.bytes, name_length}));
    char *value =
        arena_string(&arena, text_trim((struct text){equals + 1, line.length - name_length - 1}));
    bool is_set = set_named_property(conf, name, value, error);
    arena_free(&arena);
    return is_set;
}

static bool read_properties_file(rd_kafka_conf_t *conf, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "%s: %s", path, strerror(errno));
    char *bytes = NULL;
    size_t capacity = 0;
    bool is_good = true;
    for (size_t number = 1; is_good && getline(&bytes, &capacity, file) >= 0; number++) {
        struct text line = text_trim(text_of(bytes));
        if (line.length > 0 && line.bytes[0] != '#' && !set_user_property(conf, line, error))
            is_good = error_prefix(error, "%s:%zu: ", path, number);
    }
    if (is_good && ferror(file))
        is_good = error_set(error, "%s: %s", path, strerror(errno));
    free(bytes);
    fclose(file);
    return is_good;
}

static bool set_user_properties(rd_kafka_conf_t *conf, const struct kafka_settings *settings,
                                struct error *error)
{
    if (settings->properties_file && !read_properties_file(conf, settings->properties_file, error))
        return false;
    for (size_t i = 0; i < settings->property_count; i++) {
        if (!set_user_property(conf, text_of(settings->properties[i]), error))
            return error_prefix(error, "-X number %zu: ", i + 1);
    }
    return true;
}

/* Each list overrides those before it. */
static bool set_properties(rd_kafka_conf_t *conf, const struct kafka_settings *settings,
                           rd_kafka_type_t type, const struct kafka_property *properties,
                           struct error *error)
{
    const struct kafka_property brokers[] = {{"bootstrap.servers", settings->brokers}, {}};
    return set_own_properties(conf, brokers, error) &&
           set_own_properties(conf, COMMON_PROPERTIES, error) &&
           (type != RD_KAFKA_CONSUMER || set_own_properties(conf, CONSUMER_PROPERTIES, error)) &&
           set_own_properties(conf, properties, error) &&
           set_own_properties(conf, settings->tunings, error) &&
           set_user_properties(conf, settings, error);
}

static bool create_handle(struct kafka_client *client, const struct kafka_settings *settings,
                          rd_kafka_type_t type, const struct kafka_property *properties,
                          struct error *error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_conf_interceptor_add_on_new(conf, "tally", on_new, client);
    if (set_properties(conf, settings, type, properties, error)) {
        char cause[512];
        client->handle = rd_kafka_new(type, conf, cause, sizeof cause);
        if (client->handle)
            return true;
        error_set(error, "Kafka at %s: %s", settings->brokers, cause);
    }
    rd_kafka_conf_destroy(conf);
    return false;
}

/* A silent broker gets longer than one that refuses. */
static bool await_broker(struct kafka_client *client, double outage_seconds, struct error *error)
{
    double started = clock_seconds();
    for (;;) {
        const rd_kafka_metadata_t *metadata;
        rd_kafka_resp_err_t code =
            rd_kafka_metadata(client->handle, false, NULL, &metadata, ATTEMPT_MILLIS);
        rd_kafka_poll(client->handle, 0);
        if (!code) {
            rd_kafka_metadata_destroy(metadata);
            client->is_connected = true;
            return true;
        }
        double patience = client->all_brokers_failed ? REFUSED_SECONDS : CONNECT_SECONDS;
        if (clock_seconds() - started >= patience + outage_seconds)
            return kafka_fail(client, code, error, "connect");
    }
}

struct kafka_client *kafka_connect(const struct kafka_settings *settings, rd_kafka_type_t type,
                                   const struct kafka_property *properties, struct error *error)
{
    struct kafka_client *client = memory_zeroed(1, sizeof *client);
    client->brokers = settings->brokers;
    pthread_mutex_init(&client->lock, NULL);
    if (create_handle(client, settings, type, properties, error) &&
        await_broker(client, settings->outage_seconds, error))
        return client;
    kafka_disconnect(client);
    return NULL;
}

static void *destroy_client(void *argument)
{
    struct kafka_client *client = argument;
    if (client->handle)
        rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    pthread_mutex_destroy(&client->lock);
    memory_free(client);
    return NULL;
}

/* librdkafka 2.0 never finishes shutting down after a topic that it was reading is deleted. So
 * another thread waits for it, and is left behind if need be. */
void kafka_disconnect(struct kafka_client *client)
{
    if (!client)
        return;
    client->is_connected = false;
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy_client, client) != 0) {
        destroy_client(client);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += DISCONNECT_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

rd_kafka_t *kafka_handle(const struct kafka_client *client)
{
    return client->handle;
}

int64_t kafka_break_count(const struct kafka_client *client)
{
    return client->break_count;
}

bool kafka_is_damage(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__BAD_MSG || code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
           code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED || code == RD_KAFKA_RESP_ERR_INVALID_MSG;
}

static bool is_connection_failure(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
           code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT || code == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
           code == RD_KAFKA_RESP_ERR__SSL;
}

static enum error_kind kind_of(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
        return ERROR_UNAVAILABLE;
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
        return ERROR_FENCED;
    default:
        return ERROR_FAILED;
    }
}

bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, struct error *error,
                const char *action, ...)
{
    char what[512];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(what, sizeof what, action, arguments);
    va_end(arguments);

    if (code == RD_KAFKA_RESP_ERR__FATAL)
        code = rd_kafka_fatal_error(client->handle, NULL, 0);
    const char *cause = rd_kafka_err2str(code);
    if (code == RD_KAFKA_RESP_ERR__FENCED)
        cause = "another tally has begun to send the same records, or this one stalled too long";
    pthread_mutex_lock(&client->lock);
    if (is_connection_failure(code))
        cause = client->trouble[0]
                    ? client->trouble
                    : "no answer in time; if the broker expects TLS or SASL, set security.protocol";
    error_set_as(error, kind_of(code), "Kafka at %s: cannot %s: %s", client->brokers, what, cause);
    pthread_mutex_unlock(&client->lock);
    return false;
}

bool kafka_check_deliveries(struct kafka_client *client, struct error *error)
{
    rd_kafka_poll(client->handle, 0);
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client->handle, NULL, 0);
    return !client->delivery_failure ||
           kafka_fail(client, fatal ? fatal : client->delivery_failure, error, "write to topic %s",
                      client->delivery_topic);
}

struct text kafka_header(const rd_kafka_message_t *message, const char *name)
{
    rd_kafka_headers_t *headers;
    const void *bytes;
    size_t length;
    if (rd_kafka_message_headers(message, &headers) ||
        rd_kafka_header_get_last(headers, name, &bytes, &length))
        return (struct text){0};
    return (struct text){bytes ? bytes : "", length};
}
