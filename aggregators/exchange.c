#include "aggregators/exchange.h"

#include "core/cpu.h"
#include "core/hash.h"

enum {
    SMALL_TABLE_BYTES = 512 << 10,
    BYTES_EARNED_PER_ROW = 8,
    ROWS_TO_EARN_AGAIN = 8, /* for each row seen so far */
    TABLE_BYTES_MAX = 24 << 20,
    PARCEL_ROWS_MIN = 16, /* parcels double from here to BATCH_ROWS, so a quiet tick is cheap */
};

/* A link of an outbox. */
struct parcel {
    struct parcel *next;
    size_t count, capacity;
    uint64_t words[];
};

/* A table beyond the cache makes every row slower, and only pays if it merges more of them. So it
 * must be earned by the number of rows, and is given up if it turns out to merge no more. */
struct sizing {
    int64_t credit; /* in bytes */
    uint64_t rows_seen, rows_in_table;
    double small_yield; /* entries per row, when the table was last small and crowded */
};

/* One worker's side. */
struct sender {
    struct table table;
    struct arena text;
    size_t text_counted;
    struct sizing sizing;
    struct parcel *outboxes[SHARD_COUNT];

    struct arena scratch;
    uint64_t *keys;
    struct vector routing_column;
    uint64_t *rows[BATCH_ROWS];
};

struct exchange {
    struct exchange_hub *hub;
    struct layout layout;
    const struct type *types;
    struct column_list routing;
    exchange_inlet *inlet; /* or NULL */
    void *inlet_context;
    struct sender **senders; /* made on first use */
    atomic_size_t waiting_bytes;
};

struct exchange *exchange_create(struct arena *arena, struct exchange_hub *hub,
                                 const struct type *types, size_t count, struct column_list routing,
                                 size_t payload_words)
{
    struct exchange exchange = {
        .hub = hub,
        .layout = layout_create(arena, types, count, payload_words),
        .types = types,
        .routing = routing,
        .senders = arena_array(arena, hub->worker_count, sizeof(struct sender *)),
    };
    return arena_copy(arena, &exchange, sizeof exchange);
}

void exchange_destroy(struct exchange *exchange, struct payload_class payload)
{
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++)
        exchange_flush(exchange, worker);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        struct collector collector = {.shard = shard};
        for (struct key_run run; exchange_take(exchange, &collector, &run);) {
            for (size_t i = 0; payload.release && i < run.count; i++)
                payload.release(payload.context, key_run_at(run, i));
        }
    }
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++) {
        struct sender *sender = exchange->senders[worker];
        if (!sender)
            continue;
        table_free(&sender->table, &exchange->layout, NO_PAYLOAD);
        arena_free(&sender->text);
        arena_free(&sender->scratch);
        memory_free(sender);
    }
}

const struct layout *exchange_layout(const struct exchange *exchange)
{
    return &exchange->layout;
}

static struct sender *sender_of(struct exchange *exchange, size_t worker)
{
    if (exchange->senders[worker])
        return exchange->senders[worker];
    struct sender *sender = memory_zeroed(1, sizeof *sender);
    size_t key_size = exchange->layout.key_words * sizeof(uint64_t);
    sender->keys = arena_array(&sender->scratch, BATCH_ROWS, key_size);
    sender->routing_column = vector_create(&sender->scratch, STORAGE_WIDE);
    return exchange->senders[worker] = sender;
}

static void relieve_crowding(struct exchange *exchange, size_t worker, size_t bytes)
{
    struct table *table = &exchange->senders[worker]->table;
    struct sizing *sizing = &exchange->senders[worker]->sizing;
    double yield = (double)table->count / (double)(sizing->rows_in_table + 1);
    if (bytes <= SMALL_TABLE_BYTES)
        sizing->small_yield = yield;

    bool is_largest = 2 * bytes > TABLE_BYTES_MAX;
    if (!is_largest && (bytes <= SMALL_TABLE_BYTES / 2 || 2 * (int64_t)bytes <= sizing->credit)) {
        table_reserve(table, &exchange->layout, table->capacity * 3 / 2 - table->count);
        return;
    }
    exchange_flush(exchange, worker);
    if (is_largest && yield > 0.9 * sizing->small_yield) {
        table_free(table, &exchange->layout, NO_PAYLOAD);
        sizing->credit = -(int64_t)sizing->rows_seen * ROWS_TO_EARN_AGAIN * BYTES_EARNED_PER_ROW;
    }
}

/* Keeps the table sparser than one that is stored, since every row of the input probes it. */
static void make_room(struct exchange *exchange, size_t worker, size_t count)
{
    struct sender *sender = exchange->senders[worker];
    const struct table *table = &sender->table;
    size_t bytes = table->capacity * exchange->layout.row_words * sizeof(uint64_t);
    size_t sparseness = bytes <= SMALL_TABLE_BYTES / 2 ? 4 : 2;
    if (sender->text.size - sender->text_counted > TABLE_BYTES_MAX)
        exchange_flush(exchange, worker);
    else if (table->count + count > table->capacity / sparseness)
        relieve_crowding(exchange, worker, bytes);

    sender->sizing.rows_seen += count;
    sender->sizing.rows_in_table += count;
    sender->sizing.credit += (int64_t)count * BYTES_EARNED_PER_ROW;
}

uint64_t *const *exchange_add(struct exchange *exchange, size_t worker, const struct batch *batch)
{
    const struct layout *layout = &exchange->layout;
    struct sender *sender = sender_of(exchange, worker);
    size_t count = batch->row_count;
    size_t distinct = layout->field_count > 0 ? count : 1;
    make_room(exchange, worker, distinct);

    uint64_t **restrict rows = sender->rows;
    layout_pack(layout, batch->columns, distinct, sender->keys);
    struct key_run keys = {sender->keys, layout->key_words, distinct};
    table_upsert(&sender->table, layout, keys, rows, &sender->text);
    for (size_t i = distinct; i < count; i++)
        rows[i] = rows[0];

    const int64_t *weights = batch->weights;
    if (weights) {
        for (size_t i = 0; i < count; i++)
            row_add_weight(rows[i], weights[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            row_add_weight(rows[i], 1);
    }
    return rows;
}

static struct parcel *new_parcel(struct parcel *full, size_t row_size)
{
    size_t capacity = full ? 2 * full->capacity : PARCEL_ROWS_MIN;
    capacity = capacity < BATCH_ROWS ? capacity : BATCH_ROWS;
    struct parcel *parcel = memory_alloc(sizeof *parcel + capacity * row_size);
    *parcel = (struct parcel){.next = full, .capacity = capacity};
    return parcel;
}

static ALWAYS_INLINE void post_row(struct parcel **outbox, const uint64_t *row, size_t words,
                                   bool keeps_empty)
{
    if (!*outbox || (*outbox)->count == (*outbox)->capacity)
        *outbox = new_parcel(*outbox, words * sizeof *row);
    memcpy((*outbox)->words + (*outbox)->count * words, row, words * sizeof *row);
    /* A row that came and went again says nothing, unless it has a payload or no key. */
    (*outbox)->count += keeps_empty || row_weight(row) != 0;
}

static void broadcast(const struct exchange *exchange, struct sender *sender, size_t count)
{
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        for (size_t i = 0; i < count; i++)
            post_row(&sender->outboxes[shard], sender->rows[i], exchange->layout.row_words, false);
    }
}

static void route(const struct exchange *exchange, struct sender *sender, size_t count)
{
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t i = 0; i < exchange->routing.count; i++) {
        size_t column = exchange->routing.indexes[i];
        struct vector *values = &sender->routing_column;
        values->storage = type_storage(exchange->types[column]);
        layout_unpack_column(&exchange->layout, column, sender->rows, count, values);
        hash_vector(hashes, values, count);
    }

    size_t words = exchange->layout.row_words;
    bool keeps_empty = words > exchange->layout.key_words || exchange->layout.field_count == 0;
    for (size_t i = 0; i < count; i++) {
        struct parcel **outbox = &sender->outboxes[shard_of(hashes[i])];
        if (words == 2)
            post_row(outbox, sender->rows[i], 2, keeps_empty);
        else
            post_row(outbox, sender->rows[i], words, keeps_empty);
    }
}

void exchange_flush(struct exchange *exchange, size_t worker)
{
    const struct layout *layout = &exchange->layout;
    struct sender *sender = exchange->senders[worker];
    if (!sender)
        return;
    size_t position = 0;
    for (size_t count; (count = table_scan(&sender->table, layout, &position, sender->rows));) {
        if (exchange->routing.count == EVERY_SHARD.count)
            broadcast(exchange, sender, count);
        else
            route(exchange, sender, count);
    }

    size_t bytes = sender->table.count * layout->row_words * sizeof(uint64_t);
    bytes += sender->text.size - sender->text_counted;
    atomic_fetch_add_explicit(&exchange->waiting_bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&exchange->hub->waiting_bytes, bytes, memory_order_relaxed);
    sender->text_counted = sender->text.size;
    sender->sizing.rows_in_table = 0;
    table_clear(&sender->table, layout);
}

bool exchange_take(struct exchange *exchange, struct collector *collector, struct key_run *out)
{
    memory_free(collector->parcel);
    collector->parcel = NULL;
    for (; collector->worker < exchange->hub->worker_count; collector->worker++) {
        struct sender *sender = exchange->senders[collector->worker];
        struct parcel *parcel = sender ? sender->outboxes[collector->shard] : NULL;
        if (parcel) {
            sender->outboxes[collector->shard] = parcel->next;
            collector->parcel = parcel;
            *out = (struct key_run){parcel->words, exchange->layout.row_words, parcel->count};
            return true;
        }
    }
    return false;
}

size_t exchange_waiting_bytes(const struct exchange *exchange)
{
    return exchange->waiting_bytes;
}

void exchange_reset(struct exchange *exchange)
{
    exchange->hub->waiting_bytes -= atomic_exchange(&exchange->waiting_bytes, 0);
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++) {
        struct sender *sender = exchange->senders[worker];
        if (sender) {
            arena_reset(&sender->text);
            sender->text_counted = sender->text.size;
        }
    }
}

bool exchange_collect(struct exchange *exchange, struct collector *collector, struct key_run *out)
{
    return exchange->inlet ? exchange->inlet(exchange->inlet_context, collector, out)
                           : exchange_take(exchange, collector, out);
}

void exchange_finish(struct exchange *exchange)
{
    if (!exchange->inlet)
        exchange_reset(exchange);
}

void exchange_divert(struct exchange *exchange, exchange_inlet *inlet, void *context)
{
    exchange->inlet = inlet;
    exchange->inlet_context = context;
}
