"""The firmware Makefile alone, and the cache that Python keeps of it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import BOARD, BOARDS, edited_sources, make

from leaklab import firmware
from leaklab.ciphers import registry
from leaklab.errors import LeaklabError
from leaklab.firmware import builder
from leaklab.simulator.program import read_elf


def hex_contents(path):
    records = (bytes.fromhex(line[1:]) for line in path.read_text().split())
    contents = bytearray()
    for record in records:
        if record[3] == 0:  # data, at an offset under 64 kB. Gaps stay erased
            contents = contents.ljust(int.from_bytes(record[1:3]), b"\xff") + record[4:-1]
    return contents


def test_make_alone_builds_what_python_builds(tmp_path):
    folder = edited_sources(tmp_path) / "firmware"
    result = make(folder)
    assert (result.returncode, result.stderr) == (0, "")
    for variant in registry.variants():
        alone = folder / "build/cwlite-arm-gcc-O2" / variant
        assert (
            hex_contents(alone.with_suffix(".hex"))
            == read_elf(alone.with_suffix(".elf"), BOARD).flash
        )
        assert alone.with_suffix(".hex").read_bytes() == firmware.build(variant).hex.read_bytes()


def test_an_edit_gives_a_new_image_and_no_edit_the_cached_one(tmp_path, monkeypatch):
    first = firmware.build("gcm-nct")
    written = first.elf.stat().st_mtime_ns
    monkeypatch.setenv("MAKEFLAGS", "EXTRA_CFLAGS=-O0")
    assert firmware.build("gcm-nct") == first
    assert first.elf.stat().st_mtime_ns == written
    edited = edited_sources(tmp_path, "firmware/crypto/ghash_nct.c", "KEEP_BRANCH();", "")
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    assert firmware.build("gcm-nct").sha256 != first.sha256


def test_a_compiler_that_changes_in_one_session_is_noticed(tmp_path, monkeypatch):
    name = "arm-none-eabi-gcc"
    real, wrapper = shutil.which(name), tmp_path / name
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(
        builder, "_compile", lambda _, __, outputs, *___: [*map(Path.touch, outputs)]
    )
    monkeypatch.setenv("LEAKLAB_CACHE", str(tmp_path / "cache"))
    images = [firmware.build("aes-sbox")]
    for version in ("98", "99.1"):
        wrapper.write_text(f'#!/bin/sh\necho {version}; {real} "$@"')
        wrapper.chmod(0o755)
        images.append(firmware.build("aes-sbox"))
        assert images[-1].compiler == version
    assert len({image.elf for image in images}) == 3


def test_warnings_are_kept_for_the_lint(tmp_path, monkeypatch):
    def warnings():
        return firmware.build("aes-sbox").elf.with_name(builder.WARNINGS)

    assert not warnings().exists()
    edited = edited_sources(
        tmp_path, "firmware/app/trigger.c", "#include", "static int unused;\n#include"
    )
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    assert "unused" in warnings().read_text()


def test_own_ciphers_share_only_the_kits_objects(leaklab, tmp_path, monkeypatch):
    assert leaklab("new mine").status == 0
    first = firmware.build(tmp_path / "mine")
    description = tmp_path / "mine/cipher.toml"
    description.write_text(description.read_text().replace("key_bytes = 16", "key_bytes = 32"))
    second = firmware.build(tmp_path / "mine")
    monkeypatch.setenv("LEAKLAB_CACHE", str(tmp_path / "empty"))
    assert first.sha256 != second.sha256 == firmware.build(tmp_path / "mine").sha256


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("firmware/crypto/gcm.c", "struct gcm gcm;", "struct gcm gcm", r"gcm\.c:\d+"),
        ("hardware/boards/cwlite-arm.toml", "262144", "4096", "FLASH"),
        ("hardware/boards/cwlite-arm.toml", "40960", "7400", "under 1 KB"),
        ("firmware/variants.toml", '"ghash_ct"', '"ghash_lost"', "no ghash_lost.c"),
    ],
)
def test_a_failed_build_says_why(file, old, new, complaint, tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited_sources(tmp_path, file, old, new))
    with pytest.raises(LeaklabError, match=complaint):
        firmware.build("gcm-ct")


@pytest.mark.parametrize("board", ["cwlite-xmega", "cwnano", "cw308-msp430"])
@pytest.mark.parametrize("memory", ["flash_bytes", "ram_bytes"])
def test_an_image_too_big_for_its_chip_does_not_build(board, memory, tmp_path, monkeypatch):
    old, new = (f"{memory} = {size}" for size in (getattr(BOARDS[board], memory), 1500))
    edited = edited_sources(tmp_path, f"hardware/boards/{board}.toml", old, new)
    monkeypatch.setattr(builder, "SOURCE_ROOT", edited)
    with pytest.raises(LeaklabError, match=r"(?is)did not build.*(flash|ram)"):
        firmware.build("gcm-ct", board)


@pytest.mark.parametrize(
    ("board", "cc", "packages"),
    [
        ("cwlite-arm", "gcc", "gcc-arm-none-eabi"),
        ("cwnano", "clang", "gcc-arm-none-eabi clang"),
        ("cwlite-xmega", None, "gcc-avr avr-libc"),
        ("cw308-msp430", None, "clang lld"),
    ],
)
def test_a_missing_compiler_gets_the_command_that_installs_it(
    board, cc, packages, tmp_path, monkeypatch
):
    for tool in ("make", "awk", "sed"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LeaklabError, match=f"sudo apt-get install {packages}"):
        firmware.build("gcm-ct", board, cc=cc)


@pytest.mark.parametrize(
    ("variant", "board", "cc", "complaint"),
    [
        ("gcm-ctp-c", "cwlite-xmega", None, "has no (variant .)?gcm-ctp-c"),
        ("gcm-ct", "cwlite-xmega", "clang", "Choose from: gcc"),
        ("gcm-ct", "cw308-msp430", "gcc", "Choose from: clang"),
    ],
)
def test_builds_that_do_not_exist(variant, board, cc, complaint, tmp_path):
    with pytest.raises(LeaklabError, match=complaint):
        firmware.build(variant, board, cc=cc)
    options = [f"VARIANT={variant}", f"BOARD={board}", *([f"CC={cc}"] if cc else [])]
    assert re.search(complaint, make(edited_sources(tmp_path) / "firmware", *options).stderr)
