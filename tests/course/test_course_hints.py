"""The checks accept right answers in any form, and tell each wrong one its real mistake."""

import ast
import linecache
import re
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from student_answers import Answer, answers, filled

from leaklab.course import NotYetError, sources
from leaklab.course.checks import judging
from leaklab.course.lab import checks_of

LABS = sources.paths()
NEEDED = re.compile(r"(WEIGHT|SBOX|powers|inverse\S*|first_bits) =|mixed = np|for _ in range\(254")
C_FILES = {"reduce": ["reduce"], "multiply": ["multiply", "reduce"]}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def notebook(source):
    """Runs a lab's imports, functions and tables, and records nothing."""

    def is_needed(node):
        if isinstance(node, ast.FunctionDef):
            return all(isinstance(value, ast.Constant) for value in node.args.defaults)
        return isinstance(node, ast.Import | ast.ImportFrom) or NEEDED.match(lines[node.lineno - 1])

    lines = source.splitlines(keepends=True)
    linecache.cache["<cell>"] = (0, None, lines, "<cell>")
    tree, names = ast.parse(source), {}
    tree.body = list(filter(is_needed, tree.body))
    exec(compile(tree, "<cell>", "exec"), names)
    return names


def c_files(source, exercise):
    """Writes the last text that the lab has for each file that the exercise needs."""
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: call.lineno):
        match call.args:
            case [ast.Constant(str(name)), ast.Constant(str(text))] if name.endswith((".c", ".h")):
                Path(name).write_text(text, encoding="utf-8")
    return [Path(f"{name}.c") for name in C_FILES.get(exercise, [exercise])]


def outcome(answer, *others, **variables):
    source = filled(answer.lab, [answer, *others])
    if answer.lab == 7 and answer.exercise != "verdicts":
        work = c_files(source, answer.exercise)
    else:
        names = notebook(source)
        names.update(variables)
        work = [names["first_bits" if answer.exercise == "by_eye" else answer.exercise]]
    try:
        return f"Right. {checks_of(answer.lab)[answer.exercise](*work)}"
    except NotYetError as hint:
        return f"Not yet. {hint}"


def diagnosis(said):
    return said.partition("\nThe test:")[0]


def quick_and_slow():
    """An exercise's first wrong answers are quick. In lab 7 each answer takes builds."""
    for lab in LABS:
        for exercise, own in groupby(answers(lab), lambda answer: answer.exercise):
            for index, answer in enumerate(own):
                slow = index not in (1, 2, 3) if lab == 7 else answer.hint and index > 8
                marks = [pytest.mark.acceptance] if slow else []
                yield pytest.param(answer, id=f"{lab}-{exercise}-{index}", marks=marks)


@pytest.mark.parametrize("answer", list(quick_and_slow()))
def test_a_right_answer_is_accepted_and_a_wrong_one_is_told_its_mistake(answer):
    said = outcome(answer)
    if answer.hint is None:
        assert said.startswith("Right."), said
    else:
        assert said.startswith("Not yet.") and answer.hint in diagnosis(said), said


@pytest.mark.parametrize("lab", LABS)
def test_every_exercise_has_a_right_answer_and_three_wrong_ones(lab):
    for exercise in checks_of(lab):
        own = [answer for answer in answers(lab) if answer.exercise == exercise]
        assert any(answer.hint is None for answer in own), f"{exercise} needs a right answer"
        wrong = {answer.code for answer in own if answer.hint}
        assert len(wrong) >= 3, f"Add wrong answers to {exercise} in tests/course/answers/{lab}.txt"


def calls_of_judge(lab, monkeypatch):
    """Returns what each check gives to `judge`."""
    calls = []

    def note(work, right, cases, returns, mistakes, **options):
        calls.append((right, list(cases), mistakes, options))

    for check in checks_of(lab).values():
        monkeypatch.setattr(sys.modules[check.__module__], "judge", note)
        if check.__name__ not in ("by_eye", "split", "masked_and"):
            with suppress(NotYetError):  # from what a check does after `judge`
                check(lambda *arguments: None)
    return calls


@pytest.mark.parametrize("lab", [lab for lab in LABS if lab != 7])
def test_the_tests_tell_the_known_mistakes_apart(lab, monkeypatch):
    """Or one mistake would get another's hint, or be accepted."""
    for right, cases, mistakes, options in calls_of_judge(lab, monkeypatch):
        for hint, model in mistakes.items():
            with pytest.raises(NotYetError) as said:
                judging.judge(model, right, cases, "", mistakes, **options)
            assert str(said.value).startswith(hint)


@pytest.mark.parametrize("lab", [lab for lab in LABS if lab != 7])
def test_every_argument_varies_so_no_constant_or_global_can_replace_it(lab, monkeypatch):
    for right, cases, _, _ in calls_of_judge(lab, monkeypatch):
        for name, values in zip(right.__code__.co_varnames, zip(*cases, strict=True), strict=False):
            assert len(set(map(judging.shown, values))) > 1 or name == "guesses", name


def functions():
    """Yields each exercise that is a Python function, with its first right answer."""
    for lab in LABS.keys() - {7}:
        for exercise, own in groupby(answers(lab), lambda answer: answer.exercise):
            quick = exercise in ("period", "step", "forge", "split", "masked_and", "unbeaten")
            if exercise != "by_eye":
                marks = [] if quick else [pytest.mark.acceptance]
                yield pytest.param(next(own), id=exercise, marks=marks)


@pytest.mark.parametrize("right", list(functions()))
def test_the_slips_that_fit_any_exercise(right):
    def said(code):
        return outcome(Answer(right.lab, right.exercise, code, "any"))

    assert "Fill it in" in said("...\n")
    assert "It prints, but returns nothing" in said("print(1)\n")
    assert re.search(r"ZeroDivisionError.*\n.*line \d+ of its cell: 1 / 0", said("1 / 0\n"))
    assert said("return 0\n").startswith("Not yet.")
    assert said("return np.nan\n").startswith("Not yet.")


def test_a_hint_shows_the_test_and_both_answers():
    wrong = Answer(1, "microseconds", "return cycles * samples_per_cycle * sample_interval\n", "")
    assert outcome(wrong) == (
        "Not yet. Every answer is 1,000,000 times too small. Check the unit.\n"
        "The test:\n"
        "  cycles = 3000\n"
        "  samples_per_cycle = 4\n"
        "  sample_interval = 2.5e-08\n"
        "It returned: 0.0003\n"
        "Expected:    300.0\n"
        "             That is one number, in microseconds."
    )


def test_an_unknown_mistake_is_described_and_not_guessed():
    wrong = Answer(1, "microseconds", "return cycles + samples_per_cycle + sample_interval\n", "")
    assert diagnosis(outcome(wrong)) == "Not yet. It returns 3004.0, not 300.0."


def test_two_mistakes_get_both_hints():
    code = "return np.argmax([np.mean(trace[lag:] * trace[:-lag]) for lag in lags])\n"
    assert re.search("Subtract the.*\n.*position in `lags`", outcome(Answer(1, "period", code, "")))


def test_a_variable_of_the_notebook_is_named_but_not_the_students_own_constant():
    wrong = Answer(1, "spread", "return mixed.std(axis=0) * HALF\n", "")
    said = outcome(wrong, mixed=np.eye(3), HALF=0.5)
    assert "never uses `samples`" in said and "reads `mixed` from the notebook" in said
    assert "HALF" not in said


def test_values_that_are_kept_between_calls_are_noticed():
    code = "kept.append(cycles)\nreturn sum(kept) * samples_per_cycle * sample_interval * 1e6\n"
    assert "differently each time" in outcome(Answer(1, "microseconds", code, ""), kept=[])


@pytest.mark.parametrize(
    ("lab", "later", "earlier"),
    [
        (2, "weight_of_h", "reductions"),
        (3, "forge", "ghash"),
        (5, "recover_key", "predictions"),
        pytest.param(7, "multiply", "reduce", marks=pytest.mark.acceptance),
    ],
)
def test_a_mistake_in_an_earlier_exercise_is_not_blamed_on_this_one(lab, later, earlier):
    right = next(one for one in answers(lab) if one.exercise == later)
    wrong = next(one for one in answers(lab) if one.exercise == earlier and one.hint)
    assert f"calls your `{earlier}`, which is not right yet" in outcome(right, wrong)


def test_a_formula_that_overflows_only_on_raw_samples_is_right_with_a_warning():
    one_pass = "return np.sqrt((samples**2).mean(axis=0) - samples.mean(axis=0) ** 2)\n"
    assert re.match("Right.*on int16 samples", outcome(Answer(1, "spread", one_pass, None)))
    assert "int16" not in outcome(Answer(1, "spread", "return samples.std(0)\n", None))


def test_a_check_keeps_a_students_prints_and_warnings_to_itself(capsys, recwarn):
    code = "print(np.float64(1) / 0)\nreturn int.from_bytes(h).bit_count()\n"
    assert outcome(Answer(2, "additions", code, None)).startswith("Right.")
    assert (capsys.readouterr().out, recwarn.list) == ("", [])


@pytest.mark.parametrize(
    ("lab", "exercise", "work", "hint"),
    [
        (1, "microseconds", 300, "function itself"),
        (7, "reduce", "return a;", "the path that"),
        (7, "reduce", Path("deleted.c"), "Run the cell that writes it"),
    ],
)
def test_the_check_is_given_the_wrong_thing(lab, exercise, work, hint):
    with pytest.raises(NotYetError, match=hint):
        checks_of(lab)[exercise](work)


def test_c_that_never_returns_is_stopped():
    assert "cycles" in outcome(Answer(7, "reduce", "for (;;) {}\n", ""))


def test_a_released_notebook_need_not_forge_a_text_of_another_length():
    wrong_today = next(answer for answer in answers(3) if "`encrypt`" in (answer.hint or ""))
    names = notebook(filled(3, [wrong_today]))
    del names["encrypt"]
    assert checks_of(3)["forge"](names["forge"])


def test_a_forgery_with_the_right_ciphertext_gets_no_advice_on_encrypting():
    right = next(answer for answer in answers(3) if answer.exercise == "forge")
    said = outcome(Answer(3, "forge", right.code.replace("h, aad,", 'h, b"",'), ""))
    assert "never uses `aad`" in said and "`encrypt`" not in said


def test_a_step_cannot_leave_its_indexing_to_another_function():
    code = "return z ^ select(bit, v), v >> 1 ^ select(v & 1, 0xE1 << 120)\n"
    names = notebook(filled(2, [Answer(2, "step", code, "")]))
    exec("def select(bit, x): return x & -bit", names)
    assert checks_of(2)["step"](names["step"])
    exec("def select(bit, x): return (0, x)[bit]", names)
    with pytest.raises(NotYetError, match="indexing"):
        checks_of(2)["step"](names["step"])


def test_an_interrupted_check_says_where_the_function_was():
    with pytest.raises(KeyboardInterrupt) as caught:
        outcome(Answer(1, "spread", "raise KeyboardInterrupt\n", ""))
    (note,) = caught.value.__notes__
    assert re.search(r"never end\?\n  at line \d+ of its cell: raise Keyboard", note)


def test_a_list_that_a_later_exercise_will_use_is_right_with_advice():
    as_array, as_list, *_ = (a for a in answers(5) if a.exercise == "predictions" and not a.hint)
    assert re.match("Right.*`np.array`", outcome(as_list))
    assert "np.array" not in outcome(as_array)
