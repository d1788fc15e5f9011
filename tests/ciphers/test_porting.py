"""`leaklab new --from`, and what cipher.toml gives other people's code."""

import itertools
import tomllib
from pathlib import Path

import pytest
from helpers import CORES

from leaklab import store
from leaklab.capture import known_answers
from leaklab.errors import LeaklabError

API = """
#define CRYPTO_KEYBYTES (32 / 8)
#define CRYPTO_NPUBBYTES 3
#ifndef CRYPTO_ABYTES
#define CRYPTO_ABYTES 2
#endif
"""
# It uses a heap, random bytes, ChipWhisperer's trigger and a name that the kit has as a macro.
TOY = """
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <api.h>
#include "crypto_aead.h"
#include "parts/step.inc"
#ifdef SS_VER
#include "hal.h"
#endif
void randombytes(unsigned char *bytes, LENGTH length);
enum { KEY_BYTES = 4 };
typedef const unsigned char *in;
typedef unsigned long long size;
static void tag(unsigned char *out, in c, size length, in ad, size ad_length, in nonce, in key)
{
    unsigned char *mask = calloc(2, 1), sum = nonce[2];
    assert(mask);
    randombytes(mask, 1);
    volatile unsigned char masked = key[0] ^ mask[0];
    trigger_high();
    masked = masked ^ 0x55;
    trigger_low();
    for (size i = 0; i < ad_length; i++) sum = STEP * sum + ad[i];
    for (size i = 0; i < length; i++) sum = STEP * sum + c[i];
    out[0] = sum;
    out[1] = masked ^ mask[0] ^ mask[1];
    free(mask);
}
int crypto_aead_encrypt(unsigned char *c, size *clen, in m, size length, in ad, size ad_length,
                        in unused, in nonce, in key)
{
    for (size_t i = 0; i < length; i++) c[i] = m[i] ^ key[i % KEY_BYTES];
    tag(c + length, c, length, ad, ad_length, nonce, key);
    *clen = length + CRYPTO_ABYTES;
    return 0;
}
int crypto_aead_decrypt(unsigned char *m, size *length, unsigned char *unused, in c, size clen,
                        in ad, size ad_length, in nonce, in key)
{
    unsigned char right[2];
    *length = clen - CRYPTO_ABYTES;
    tag(right, c, *length, ad, ad_length, nonce, key);
    for (size_t i = 0; i < *length; i++) m[i] = c[i] ^ key[i % KEY_BYTES];
    return memcmp(right, c + *length, 2);
}
"""


def answers():
    key, nonce = b"\x11\x22\x33\x44", b"\x01\x02\x03"
    for count, (length, ad_length) in enumerate(itertools.product(range(6), range(3)), 1):
        text, ad = bytes(range(length)), bytes(range(7, 7 + ad_length))
        sealed, total = bytes(byte ^ key[i % 4] for i, byte in enumerate(text)), nonce[2]
        for byte in ad + sealed:
            total = (3 * total + byte) % 256
        fields = key, nonce, text, ad, sealed + bytes([total, key[0] ^ 0x55])
        named = zip(("Key", "Nonce", "PT", "AD", "CT"), fields, strict=True)
        yield f"Count = {count}\n" + "".join(f"{n} = {v.hex().upper()}\n" for n, v in named)


@pytest.fixture
def theirs(tmp_path):
    folder = tmp_path / "their code/crypto_aead/toy/ref"
    (folder / "parts").mkdir(parents=True)
    (folder / "api.h").write_text(API)
    (folder / "encrypt.c").write_text(TOY.replace("LENGTH", "unsigned long long"))
    (folder / "parts/step.inc").write_text("#define STEP 3\n")
    (folder / "genkat_aead.c").write_text("int main(void)\n{\n    return missing();\n}\n")
    (folder.parent / "LWC_AEAD_KAT_32_24.txt").write_text("\n".join(answers()))
    return folder


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_from_their_folder_to_a_verdict_on_their_masking(leaklab, theirs):
    made = leaklab("new --json --from", theirs).json
    assert (made["folder"], made["known_answers"]) == ("toy-ref", 18)
    assert made["notes"] == ["genkat_aead.c has a main function, so it was left out."]
    assert Path("toy-ref/encrypt.c").read_bytes() == (theirs / "encrypt.c").read_bytes()
    described = tomllib.loads(Path("toy-ref/cipher.toml").read_text())
    assert [described[f"{part}_bytes"] for part in ("key", "nonce", "tag")] == [4, 3, 2]
    run = "tvla toy-ref --region cipher -n 2200 --seed 1 --json"
    assert leaklab(run).json["verdict"] == "pass"
    assert leaklab(run, "--no-masks").json["verdict"] == "leak"


@pytest.mark.parametrize("core", ["avr-xmega", "msp430", "cortex-m0"])
@pytest.mark.acceptance
def test_on_the_other_cores(leaklab, theirs, core):
    made = leaklab("new toy --json --board", CORES[core].name, "--from", theirs)
    assert made.json["known_answers"] == 18


def test_random_bytes_with_another_type_of_length(leaklab, theirs):
    (theirs / "encrypt.c").write_text(TOY.replace("LENGTH", "size_t"))
    assert leaklab("new toy --json --from", theirs).json["known_answers"] == 18


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("parts/step.inc", "3", "5", "Count = 2 of"),
        ("encrypt.c", "return memcmp(right, c + *length, 2)", "return 0", "accepts a wrong tag"),
        ("encrypt.c", "memcmp(right, c + *length, 2)", "right[1] != c[clen - 1]", "in byte 0"),
        ("encrypt.c", "    return 0;", "    return -1;", "did not return 0"),
        pytest.param(
            "encrypt.c",
            "= length + CRYPTO_ABYTES",
            "= length",
            "gave a length",
            marks=pytest.mark.acceptance,
        ),
        pytest.param(
            "encrypt.c",
            "c + *length, 2",
            "c + (*length)++, 2",
            "not open",
            marks=pytest.mark.acceptance,
        ),
    ],
)
def test_wrong_code_fails_its_known_answers(file, old, new, complaint, leaklab, theirs):
    edit(theirs / file, old, new)
    for outcome in (leaklab("new toy --from", theirs), leaklab("capture toy -n 1 -o set")):
        assert (outcome.status, complaint in outcome.err) == (2, True), outcome.err


@pytest.mark.acceptance
def test_a_failed_encryption_stops_a_capture_that_has_no_known_answers(leaklab, theirs):
    (theirs.parent / "LWC_AEAD_KAT_32_24.txt").unlink()
    edit(theirs / "encrypt.c", "    return 0;", "    return -1;")
    leaklab("new toy --from", theirs)
    outcome = leaklab("capture toy -n 1 -o set")
    assert (outcome.status, "did not return 0" in outcome.err) == (2, True), outcome.err


def test_a_folder_of_implementations_is_refused_with_one_of_them(leaklab, theirs):
    assert str(theirs) in leaklab("new toy --from", theirs.parent.parent).err
    assert not Path("toy").exists()


def test_known_answers_as_people_save_them(tmp_path):
    text, file = "\n".join(answers()), tmp_path / "answers.txt"
    file.write_text(text)
    clean = known_answers.read(file)
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(f"# toy\n{text}".lower(), encoding, newline="\r\n")
        assert known_answers.read(file) == clean
    file.write_text(text.replace("PT = 0001\n", "PT = 001\n"))
    with pytest.raises(LeaklabError, match="Count = 7 needs"):
        known_answers.read(file)


def test_defines_flags_and_include_folders(leaklab):
    leaklab("new mine")
    Path("my headers").mkdir()
    Path("my headers/value.h").write_text("#define FROM_HEADER 1\n")
    Path("mine/reference.py").unlink()
    Path("mine/cipher.c").write_text(
        '#include <stdlib.h>\n#include <value.h>\n#include "cipher.h"\n'
        "void cipher_seal(const struct message *m) {\n"
        "m->text[0] = FROM_HEADER; m->text[1] = sizeof TEXT; m->text[2] = (char)-1 < 0;\n"
        "srand(1); m->text[3] = rand(); }\n"
    )
    settings = """
        key_bytes = 1
        block_bytes = 4
        defines = ['TEXT="a $(b) `c`"']
        flags = ["-fsigned-char"]
        include_folders = ["../my headers"]
    """
    Path("mine/cipher.toml").write_text(settings)
    assert "mask_seed_bytes = 16" in leaklab("build mine").err
    Path("mine/cipher.toml").write_text(f"{settings}mask_seed_bytes = 16")
    assert (
        "-fsigned-char"
        in leaklab("capture mine -n 20 --seed 1 -o set --json").json["origin"]["flags"]
    )
    texts = store.load("set").columns["ciphertext"][:]
    assert (texts[:, :3] == [1, 11, 1]).all()
    assert len(set(texts[:, 3])) > 15


def test_a_build_error_comes_first(leaklab):
    leaklab("new mine")
    noise = "".join(f"int noisy{n}(long long x) {{ int unused; return x; }}\n" for n in range(200))
    Path("mine/cipher.c").write_text(f"{noise}int broken(void) {{ return missing; }}\n")
    lines = leaklab("build mine").err.splitlines()
    assert ("cipher.c:201" in lines[0], "missing" in lines[0], len(lines) < 8) == (True,) * 3
