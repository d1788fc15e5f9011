/* The target's command loop. docs/firmware.md specifies the protocol. */
#include "board.h"
#include "bytes.h"
#include "cipher.h"
#include "runs.h"
#include "simpleserial.h"
#include "trigger.h"

#define PROTOCOL_VERSION 1
#define SIMPLESERIAL_VERSION 3 /* the version byte of 2.1 */

enum operation {
    OPERATION_SEAL,
    OPERATION_OPEN,
};

/* A block cipher has no nonce, tag or associated data, but C has no empty arrays. */
#define BUFFER(name, capacity)                                                                     \
    static _Alignas(4) uint8_t name[(capacity) ? ((capacity) + 3) & ~3 : 1]
#define KEY_FIELD_BYTES (KEY_SHARES * KEY_BYTES)
#define MAX_AAD_BYTES (TAG_BYTES ? MAX_MESSAGE_BYTES : 0)
#define MAX_TEXT_BYTES (BLOCK_BYTES ? BLOCK_BYTES : HAS_TEXT * MAX_MESSAGE_BYTES)

BUFFER(key, KEY_FIELD_BYTES);
BUFFER(nonce, MAX_NONCE_BYTES);
BUFFER(aad, MAX_AAD_BYTES);
BUFFER(text, MAX_TEXT_BYTES);
BUFFER(tag, TAG_BYTES);
BUFFER(mask_seed, MASK_SEED_BYTES);

static struct field fields[FIELD_COUNT] = {
    [FIELD_KEY] = {key, KEY_FIELD_BYTES, KEY_FIELD_BYTES, 0},
    [FIELD_NONCE] = {nonce, MIN_NONCE_BYTES, MAX_NONCE_BYTES, 0},
    [FIELD_AAD] = {aad, 0, MAX_AAD_BYTES, 0},
    [FIELD_TEXT] = {text, BLOCK_BYTES, MAX_TEXT_BYTES, 0},
    [FIELD_TAG] = {tag, MIN_TAG_BYTES, TAG_BYTES, 0},
    [FIELD_MASK_SEED] = {mask_seed, MASK_SEED_BYTES, MASK_SEED_BYTES, 0},
};

/* Inlined, a handler would leave its values in registers that the cipher saves, and so in traces.
 */
#define APART __attribute__((noinline))

static enum status reply(const void *data, size_t length)
{
    simpleserial_send('r', data, (uint8_t)length);
    return STATUS_OK;
}

static enum status identify(void)
{
    static const struct {
        uint8_t version;
        uint8_t max_message_bytes[2];
        char names[sizeof VARIANT_NAME " " BOARD_NAME];
    } identity = {
        PROTOCOL_VERSION,
        {MAX_MESSAGE_BYTES & 0xff, MAX_MESSAGE_BYTES >> 8},
        VARIANT_NAME " " BOARD_NAME,
    };
    return reply(&identity, sizeof identity - 1);
}

#ifdef COUNTS_CYCLES
#define BOARD_COMMANDS "c"

static enum status report_cycles(void)
{
    uint8_t cycles[4];
    store32_le(cycles, board_trigger_cycles());
    return reply(cycles, sizeof cycles);
}
#else
#define BOARD_COMMANDS ""
#endif

#ifdef BATCH_RUNS
#define BATCH_COMMANDS "bn"

static enum status report_batch_limit(void)
{
    static const uint8_t limit[] = {BATCH_RUNS & 0xff, BATCH_RUNS >> 8};
    return reply(limit, sizeof limit);
}
#else
#define BATCH_COMMANDS ""
#endif

/* A piece at offset 0 starts the field again; any other must continue the last piece. */
APART static enum status load_field(const struct request *request)
{
    if (request->length < 2) {
        return STATUS_BAD_LENGTH;
    }
    if (request->subcommand >= FIELD_COUNT) {
        return STATUS_BAD_ARGUMENT;
    }
    struct field *field = &fields[request->subcommand];
    size_t offset = load16_le(request->data);
    size_t length = request->length - 2u;
    if (offset != 0 && offset != field->length) {
        return STATUS_BAD_ARGUMENT;
    }
    if (offset + length > field->capacity) {
        return STATUS_FIELD_TOO_LONG;
    }
    copy_bytes(field->bytes + offset, request->data + 2, length);
    field->length = (uint16_t)(offset + length);
    return STATUS_OK;
}

APART static enum status read_field(const struct request *request)
{
    if (request->length != 3) {
        return STATUS_BAD_LENGTH;
    }
    if (request->subcommand != FIELD_TEXT && request->subcommand != FIELD_TAG) {
        return STATUS_BAD_ARGUMENT;
    }
    const struct field *field = &fields[request->subcommand];
    size_t offset = load16_le(request->data);
    size_t length = request->data[2];
    if (length > MAX_READ || offset > field->length || length > field->length - offset) {
        return STATUS_BAD_ARGUMENT;
    }
    return reply(field->bytes + offset, length);
}

static enum status seal(struct message *message)
{
    message->tag_length = fields[FIELD_TAG].length = TAG_BYTES;
    region_begin(REGION_ALL);
    cipher_seal(message);
    region_end(REGION_ALL);
#ifdef NIST_FORM
    extern enum status seal_status;
    return seal_status;
#else
    return STATUS_OK;
#endif
}

static enum status open(struct message *message)
{
#if TAG_BYTES
    if (message->tag_length < MIN_TAG_BYTES) {
        return STATUS_BAD_FIELD_SIZE;
    }
    region_begin(REGION_OPEN);
    bool authentic = cipher_open(message);
    region_end(REGION_OPEN);
    if (!authentic) {
        fields[FIELD_TEXT].length = 0;
        return STATUS_BAD_TAG;
    }
    return STATUS_OK;
#else
    (void)message;
    return STATUS_BAD_ARGUMENT;
#endif
}

static enum status run(const struct request *request)
{
    if (request->subcommand > OPERATION_OPEN || request->data[0] >= REGION_COUNT) {
        return STATUS_BAD_ARGUMENT;
    }
    for (unsigned id = FIELD_KEY; id < FIELD_COUNT; id++) {
#ifdef NONCE_IS_OPTIONAL
        if (id == FIELD_NONCE && fields[id].length == 0) {
            continue;
        }
#endif
        if (id != FIELD_TAG && fields[id].length < fields[id].minimum) {
            return STATUS_BAD_FIELD_SIZE;
        }
    }
    fields[FIELD_MASK_SEED].length = 0; /* masks that are used twice hide nothing */
    struct message message = {
        .key = key,
        .nonce = nonce,
        .nonce_length = fields[FIELD_NONCE].length,
        .aad = aad,
        .aad_length = fields[FIELD_AAD].length,
        .text = text,
        .text_length = fields[FIELD_TEXT].length,
        .tag = tag,
        .tag_length = fields[FIELD_TAG].length,
        .mask_seed = mask_seed,
    };
    trigger_select((enum region)request->data[0], request->data[1]);
    return request->subcommand == OPERATION_SEAL ? seal(&message) : open(&message);
}

/* Every command runs the cipher from this one call, so that their traces are alike. */
static enum status run_all(const struct request *request)
{
    enum status status = runs_begin(request, fields);
    while (status == STATUS_OK && runs_next()) {
        status = run(request);
    }
    return status;
}

static enum status dispatch(const struct request *request)
{
    static const uint8_t simpleserial_version = SIMPLESERIAL_VERSION;
    static const char commands[] = "vwilxgt" BOARD_COMMANDS BATCH_COMMANDS;

    switch (request->command) {
    case 'v':
        return reply(&simpleserial_version, 1);
    case 'w':
        return reply(commands, sizeof commands - 1);
    case 'i':
        return identify();
    case 'l':
        return load_field(request);
#ifdef BATCH_RUNS
    case 'n':
        return request->length == 0 ? report_batch_limit() : runs_report_cycles(request);
    case 'b':
#endif
    case 'x':
    case 't':
        return run_all(request);
    case 'g':
        return read_field(request);
#ifdef COUNTS_CYCLES
    case 'c':
        return report_cycles();
#endif
    default:
        return STATUS_UNKNOWN_COMMAND;
    }
}

int main(void)
{
    board_init();
    for (;;) {
        struct request request;
        enum status status = simpleserial_receive(&request);
        if (status == STATUS_OK) {
            status = dispatch(&request);
        }
        uint8_t code = (uint8_t)status;
        simpleserial_send('e', &code, 1);
    }
}
