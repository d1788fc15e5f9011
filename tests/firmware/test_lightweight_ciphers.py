"""Ascon, ACORN, SOSEMANUK and Rabbit against published vectors and plain models."""

import ctypes
import random
import struct
import subprocess
from functools import cache, reduce

import pytest
from helpers import BOARD, BOARDS, CORES, ROOT, booted, frame, make, scratch
from lightweight_models import MODELS, pieces, xor_bytes
from lightweight_vectors import case, published, sosemanuk_records
from targets import Target, build_for_host, random_case

from leaklab.ciphers import registry
from leaklab.simulator.machine import Machine
from leaklab.simulator.program import read_elf

VARIANTS = [name for name, variant in registry.variants().items() if variant.algorithm in MODELS]
AEADS = [name for name in VARIANTS if registry.variant(name).tag_bytes]
SOSEMANUKS = ["sosemanuk", "sosemanuk-ct"]
EACH_CORE = [board.name for board in CORES.values()]

everywhere = pytest.mark.parametrize("place", ["host", *EACH_CORE])
each_variant = pytest.mark.parametrize("variant", VARIANTS)


@pytest.fixture(scope="module")
def host_folder(tmp_path_factory):
    return build_for_host(tmp_path_factory, VARIANTS)


@pytest.fixture
def target(request, place, variant):
    if place == "host":
        return Target.host(request.getfixturevalue("host_folder") / f"{variant}.elf")
    return Target.simulated(variant, board=BOARDS[place])


def modelled(cipher, rng, text_length, aad_length):
    return random_case(cipher.name, rng, text_length, aad_length if cipher.tag_bytes else 0)


@cache
def modelled_cases(cipher):
    """Every way for the text, and for the associated data, to end within a block."""
    rng, lengths = random.Random(1), [*range(18), 31, 32, 33, 50, 263]
    pairs = zip(lengths, rng.sample(lengths, len(lengths)), strict=True)
    return [modelled(cipher, rng, *pair) for pair in [(0, 0), *pairs]]


def check(target, cases):
    target.check("seal", cases)
    if target.cipher.tag_bytes:
        target.check("open", cases)


def fitting(cases, board):
    """Leaves out only ACORN's longest vector, and only on the cwnano."""
    return [c for c in cases if len(c["plaintext"]) <= BOARDS[board].max_message_bytes]


def spread(cases, count):
    return random.Random(2).sample(cases, min(count, len(cases)))


@pytest.mark.parametrize("algorithm", MODELS)
def test_the_models_give_the_published_answers(algorithm):
    for c in spread(published(algorithm), 6):
        sealed = MODELS[algorithm](c["key"], c["nonce"], c["plaintext"], c["aad"])
        assert sealed == c["ciphertext"] + c["tag"]


@everywhere
@each_variant
def test_agrees_with_the_model(target):
    check(target, modelled_cases(target.cipher))


@everywhere
@each_variant
def test_published_vectors(target, place):
    cases = published(target.cipher.algorithm)
    check(target, cases if place == "host" else spread(fitting(cases, place), 20))


@pytest.mark.acceptance
@pytest.mark.parametrize("place", BOARDS)
@each_variant
def test_every_published_vector_and_the_longest_message(target, place):
    most = BOARDS[place].max_message_bytes
    longest = modelled(target.cipher, random.Random(3), most, most - 1)
    check(target, [*fitting(published(target.cipher.algorithm), place), longest])


@pytest.mark.acceptance
@pytest.mark.parametrize("opt", ["O0", "O2", "O3", "Os"])
@pytest.mark.parametrize("core", CORES)
@each_variant
def test_every_compiler_and_level(variant, core, opt):
    for cc in CORES[core].compilers:
        target = Target.simulated(variant, board=CORES[core], cc=cc, opt=opt)
        check(target, modelled_cases(target.cipher))


@pytest.mark.acceptance
def test_acorns_longest_vector_on_a_cwnano_with_larger_buffers(tmp_path):
    board, cases = BOARDS["cwnano"], published("acorn128")
    settings = ["BOARD=cwnano", "VARIANT=acorn128", "board.max_message_bytes=1100"]
    assert make(ROOT / "firmware", *settings, f"BUILD={tmp_path}").returncode == 0
    machine = Machine(read_elf(tmp_path / "acorn128.elf", board), board, 10**11)
    machine.boot()
    check(Target("acorn128", lambda request: machine.snapshot().exchange(request)), cases)


def check_long_sosemanuk_vector(encrypt):
    record = sosemanuk_records()[1]
    ciphertext = encrypt(record["Key"], record["IV"], record["Plaintext"])
    assert reduce(xor_bytes, pieces(ciphertext, 64)) == record["CiphertextXorDigest"]


@pytest.mark.parametrize("defines", [[], ["-DSOSEMANUK_CT"]])
def test_sosemanuk_long_vector_on_the_host(defines, tmp_path):
    """It is longer than the protocol allows, so these two tests call the functions."""
    sources = ["crypto/sosemanuk.c", "crypto/sosemanuk_start.c", "crypto/keystream.c"]
    flags = ["-shared", "-fPIC", "-Isubject", *defines, "-o", tmp_path / "cipher.so"]
    (tmp_path / "regions.c").write_text("void region_begin(int r) {} void region_end(int r) {}")
    subprocess.run(
        ["cc", *flags, *sources, tmp_path / "regions.c"], cwd=ROOT / "firmware", check=True
    )
    library = ctypes.CDLL(tmp_path / "cipher.so")

    def encrypt(key, iv, text):
        state, buffer = (
            ctypes.create_string_buffer(48),
            ctypes.create_string_buffer(text, len(text)),
        )
        library.sosemanuk_start(state, key, iv)
        library.keystream_xor(state, buffer, ctypes.c_size_t(len(text)))
        return buffer.raw

    check_long_sosemanuk_vector(encrypt)


@pytest.mark.acceptance
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("variant", SOSEMANUKS)
def test_sosemanuk_long_vector_on_each_core(variant, core):
    machine = booted(variant, CORES[core])
    state = scratch(machine, CORES[core])
    data = state + 64

    def encrypt_piece(piece):
        machine.engine.write(data, piece)
        machine.call("keystream_xor", state, data, len(piece))
        return machine.engine.read(data, len(piece))

    def encrypt(key, iv, text):
        machine.engine.write(data, key + iv)
        machine.call("sosemanuk_start", state, data, data + 32)
        return b"".join(map(encrypt_piece, pieces(text, 512)))

    check_long_sosemanuk_vector(encrypt)


@everywhere
@pytest.mark.parametrize("variant", AEADS)
def test_a_changed_bit_is_refused_and_releases_nothing(target, place):
    good, forged = modelled(target.cipher, random.Random(4), 19, 5), []
    for name in ("key", "nonce", "aad", "ciphertext", "tag"):
        for bit in range(0, 8 * len(good[name]), 1 if place == "host" else 9):
            changed = (int.from_bytes(good[name]) ^ 1 << bit).to_bytes(len(good[name]))
            forged.append({**good, name: changed, "plaintext": None})
    target.check("open", forged)


@pytest.mark.parametrize("variant", AEADS)
def test_a_refused_open_takes_one_time_and_leaves_no_plaintext(variant):
    machine, good = booted(variant), modelled(registry.variant(variant), random.Random(5), 35, 16)
    key, nonce, aad, text, tag, message = (scratch(machine, BOARD) + 64 * i for i in range(6))
    fields = {key: good["key"], nonce: good["nonce"], aad: good["aad"], text: good["ciphertext"]}
    fields[message] = struct.pack("<9I", key, nonce, 16, aad, 16, text, 35, tag, 16)

    def open_with(given):
        for address, value in {**fields, tag: given}.items():
            machine.engine.write(address, value)
        cycles = machine.call("cipher_open", message)
        ram = machine.engine.read(BOARD.ram_start, BOARD.ram_bytes)
        left = any(piece in ram for piece in pieces(good["plaintext"], 4))
        return machine.engine.registers()[0], left, cycles

    wrong = (bytes(b ^ (i >= first) for i, b in enumerate(good["tag"])) for first in range(16))
    assert [outcome[:2] for outcome in set(map(open_with, wrong))] == [(0, False)]
    assert open_with(good["tag"])[:2] == (1, True)


@pytest.mark.parametrize(("place", "variant"), [("host", "rabbit")])
def test_rabbit_takes_a_whole_iv_or_none(target):
    key, text = bytes(range(16)), bytes(40)
    check(target, [case(key, b"", b"", text, MODELS["rabbit"](key, b"", text, b""))])
    loads = frame("l", 0, bytes(2) + key) + frame("l", 1, bytes(2 + 7))
    assert target.ask(loads + frame("x", 0, bytes(2)))[-1] == ("e", b"\x12")


def test_cycles_per_byte_on_the_m3_are_within_the_published_figures(leaklab):
    goals = {"ascon-aead128": 55, "ascon128": 76, "acorn128": 63}
    goals |= {"sosemanuk": 24.57, "sosemanuk-ct": 168.07}
    outcome = leaklab("bench", list(goals), "--board cw308-stm32f1 --lengths 2048 --runs 1 --json")
    found = {result["variant"]: result["seal_cycles"] / 2048 for result in outcome.json["results"]}
    assert all(found[name] <= goal for name, goal in goals.items()), found
