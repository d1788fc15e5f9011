/* SimpleSerial 2.1 framing: COBS around `command subcommand length data crc`, ended by a zero. */
#ifndef SIMPLESERIAL_H
#define SIMPLESERIAL_H

#include <stdint.h>

#define MAX_PAYLOAD 249
#define MAX_READ 112 /* with its acknowledgement, fits a scope's 128-byte buffer */

enum status {
    STATUS_OK = 0,
    STATUS_UNKNOWN_COMMAND = 1,
    STATUS_BAD_CRC = 2,
    STATUS_BAD_LENGTH = 4,
    STATUS_UNEXPECTED_ZERO = 5,
    /* SimpleSerial leaves the codes from 0x10 to the application. */
    STATUS_BAD_ARGUMENT = 0x10,
    STATUS_FIELD_TOO_LONG = 0x11,
    STATUS_BAD_FIELD_SIZE = 0x12,
    STATUS_BAD_TAG = 0x13,
    STATUS_SEAL_FAILED = 0x14,
    STATUS_SEALED_LENGTH = 0x15,
};

struct request {
    uint8_t command;
    uint8_t subcommand;
    uint8_t length;
    const uint8_t *data; /* valid until the next call of a function below */
};

/* Reads up to the next zero whatever comes before it, so one bad frame costs one error. */
enum status simpleserial_receive(struct request *request);

void simpleserial_send(uint8_t command, const uint8_t *data, uint8_t length);

#endif
