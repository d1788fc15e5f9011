"""The firmware's ciphers against published vectors and `cryptography`."""

import random
import struct

import pytest
import vectors
from helpers import AEADS, BOARD, BOARDS, CORES, booted, variants_of
from targets import Target, build_for_host, random_case

from leaklab.ciphers import hash_key, registry

SLOWEST = "gcm-masked-full"
SCRATCH = BOARD.ram_start + 0x3000
# NIST's files have 15 vectors of each shape.
ONE_OF_EACH_SHAPE = slice(None, None, 15)


def on(places, algorithms):
    """Each board, or the host, with each of its variants of these algorithms.

    The default tests take one board for each core, and run the slowest variant only on the host.
    """

    def marks(place, variant):
        is_slow = place not in EACH_CORE or (variant == SLOWEST and place != "host")
        return [pytest.mark.acceptance] * is_slow

    cases = [
        pytest.param(place, variant, marks=marks(place, variant))
        for place in places
        for variant in (registry.variants() if place == "host" else variants_of(BOARDS[place]))
        if registry.variant(variant).algorithm in algorithms
    ]
    return pytest.mark.parametrize(("place", "variant"), cases)


EVERYWHERE = ["host", *BOARDS]
EACH_CORE = ["host", *(board.name for board in CORES.values())]
AEAD_ALGORITHMS = ["aes-128-gcm", "chacha20-poly1305"]


@pytest.fixture(scope="module")
def host_folder(tmp_path_factory):
    algorithms = [*AEAD_ALGORITHMS, "aes-128"]
    names = [name for name in registry.variants() if registry.variant(name).algorithm in algorithms]
    return build_for_host(tmp_path_factory, names)


@pytest.fixture
def target(request, place, variant):
    if place == "host":
        return Target.host(request.getfixturevalue("host_folder") / f"{variant}.elf")
    return Target.simulated(variant, board=BOARDS[place])


def check_nist_gcm(target, chosen):
    sealing, opening = vectors.nist_gcm("gcmEncryptExtIV128"), vectors.nist_gcm("gcmDecrypt128")
    assert len(sealing) == len(opening) == 7875
    assert sum(case["plaintext"] is None for case in opening[chosen]) > 200
    target.check("seal", sealing[chosen])
    target.check("open", opening[chosen])


@on(EVERYWHERE, ["aes-128-gcm"])
def test_nist_gcm_vectors(target, place, variant):
    every = (place == "host" and variant != SLOWEST) or (place, variant) == (BOARD.name, "gcm-ctp")
    check_nist_gcm(target, slice(None) if every else ONE_OF_EACH_SHAPE)


@pytest.mark.acceptance
@on(BOARDS, ["aes-128-gcm"])
def test_every_nist_gcm_vector(target):
    check_nist_gcm(target, slice(None))


@on(EVERYWHERE, ["chacha20-poly1305"])
def test_chacha20_poly1305_vectors(target):
    cases = vectors.chacha20_poly1305()
    rfc_8439 = {"1ae10b594f09e26a7e902ecbd0600691", "eead9d67890cbb22392336fea1851f38"}
    assert rfc_8439 <= {case["tag"].hex() for case in cases}
    whole_tags = [case for case in cases if len(case["tag"]) == 16]
    target.check("open", whole_tags)
    target.check("seal", [case for case in whole_tags if case["plaintext"] is not None])


@on(EVERYWHERE, ["aes-128"])
def test_aes_block_vectors(target):
    assert len(vectors.aes_blocks()) > 500
    target.check("seal", vectors.aes_blocks())


@on(EACH_CORE, AEAD_ALGORITHMS)
def test_agrees_with_cryptography_at_every_kind_of_length(target, place, variant):
    rng, most = random.Random(1), BOARDS.get(place, BOARD).max_message_bytes
    edges = [0, 1, 15, 16, 17, 63, 64, 65, 111, 112, 113, 246, 247, 248, most - 1, most]
    lengths = [*((n, rng.choice(edges)) for n in range(131)), *((n, n) for n in edges)]
    lengths += [(rng.randint(0, most), rng.randint(0, most)) for _ in range(30)]
    cases = [random_case(variant, rng, *pair) for pair in lengths]
    target.check("seal", cases)
    target.check("open", cases)


@on(EACH_CORE, AEAD_ALGORITHMS)
def test_any_changed_bit_is_refused_and_releases_nothing(target, variant):
    good, forged = random_case(variant, random.Random(2), 20, 5), []
    for name in ("nonce", "aad", "ciphertext", "tag"):
        for bit in range(8 * len(good[name])):
            changed = (int.from_bytes(good[name]) ^ 1 << bit).to_bytes(len(good[name]))
            forged.append({**good, name: changed, "plaintext": None})
    target.check("open", forged)


@pytest.mark.parametrize("variant", AEADS)
def test_a_refused_open_takes_one_time_and_never_decrypts(variant):
    machine, case = booted(variant), random_case(variant, random.Random(4), 32, 16)
    key, nonce, aad, text, tag, message = (SCRATCH + 64 * i for i in range(6))
    for address, name in [(key, "key"), (nonce, "nonce"), (aad, "aad"), (text, "ciphertext")]:
        machine.engine.write(address, case[name])
    machine.engine.write(message, struct.pack("<9I", key, nonce, 12, aad, 16, text, 32, tag, 16))
    times = set()
    for position in range(16):
        machine.engine.write(tag, bytes(b ^ (i >= position) for i, b in enumerate(case["tag"])))
        times.add(machine.call("cipher_open", message))
        assert machine.engine.registers()[0] == 0
        assert case["plaintext"][:8] not in machine.engine.read(BOARD.ram_start, BOARD.ram_bytes)
    assert len(times) == 1


def test_hash_key_is_written_as_the_standard_writes_it():
    assert hash_key(bytes(16)).hex() == "66e94bd4ef8a2c3b884cfa59ca342b2e"
