# %% [markdown]
# # Lab 9: Your own traces
#
# So far every trace has come with a perfect trigger and tidy columns. Traces from another lab come
# as a folder of text files, each starting at a slightly different time, and some of them useless.
#
# **Goals.** In about 75 minutes you will:
#
# - read an oscilloscope's files, and import them as a trace set;
# - see an attack fail on them, then *align* them (shift them to one timing) and remove the bad
#   ones;
# - recover the key in scared, an open-source library for side-channel analysis.
#
# **Prerequisites.** Labs 1 and 5.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np
import scared
from numpy.lib.stride_tricks import sliding_window_view

from leaklab import analysis, course, evaluate, store

lab = course.Lab(9, TARGET)
lab

# %% [markdown]
# ## Files from another lab
#
# This cell acts as a colleague with a poor trigger. It records the first round of AES from your
# target, starts each trace up to 100 samples late, and replaces one in ten with the noise from a
# *false trigger*, one that came when no encryption ran. It saves what an oscilloscope would, and no
# key. You need not read it.

# %%
recorded = lab.record(lab.experiment("aes-sbox", region="cipher"), "recorded", 200)
width = int(recorded.columns["cycles"][0]) // 9
rng = np.random.default_rng(recorded.columns["key"][0])
folder = lab.folder / "colleague"
(folder / "scope").mkdir(parents=True, exist_ok=True)
for index in range(len(recorded)):
    millivolts = 1000 * recorded.scaled(index)[rng.integers(100) :][:width]
    if rng.random() < 0.1:
        millivolts = rng.normal(0, 5 * millivolts.std(), width)
    times = 1e6 * recorded.sample_interval * np.arange(width)
    lines = [f"{time:.4f};{value:.2f}" for time, value in zip(times, millivolts, strict=True)]
    text = "\n".join(["Time;Channel A", "(us);(mV)", "", *lines]).replace(".", ",")
    (folder / "scope" / f"aes_{index + 1}.csv").write_text(text)
for name in ("plaintext", "ciphertext"):
    (folder / f"{name}.txt").write_text("\n".join(bytes(b).hex() for b in recorded.columns[name]))

first_file = folder / "scope" / "aes_1.csv"
print(*first_file.read_text().splitlines()[:7], sep="\n")

# %% [markdown]
# ### Exercise 1
#
# Read one file yourself. Take care with the separator, the decimal mark and the units.


# %%
def read_trace(text):
    """From such a file's text, returns the pair (seconds between samples, samples in volts)."""
    # BEGIN SOLUTION
    table = np.loadtxt(text.replace(",", ".").splitlines()[3:], delimiter=";")
    return np.diff(table[:, 0]).mean() / 1e6, table[:, 1] / 1000
    # END SOLUTION


# %%
lab.check("read_trace", read_trace)

# %% [markdown]
# Every maker has its own layout, and the kit's importer knows the common ones. It takes a folder in
# natural order, with 2 before 10, and a file for each column.
#
# **To use traces of your own**, of AES-128 in software, name their files here and set
# `simulated=False`. They can also be `.npy`, `.trs`, `.ets`, `.cwp` and more.

# %%
traces = store.import_files(
    folder / "scope",
    lab.folder / "imported",
    columns={"plaintext": folder / "plaintext.txt", "ciphertext": folder / "ciphertext.txt"},
    simulated=lab.simulated,
    overwrite=True,
)
traces

# %% [markdown]
# The attack of lab 5 needed a few dozen traces at most. Here it has 200.

# %%
analysis.cpa(traces, "aes-first-round")

# %% [markdown]
# ## Aligning
#
# CPA compares each sample with the same sample of the other traces, so one instruction must be at
# the same sample in every trace. In this picture each row is a trace. Aligned traces would make
# vertical stripes.

# %%
samples = traces.scaled(slice(None))


def picture(rows, title):
    axes = lab.axes(title, "Sample", "Trace", simulated=traces.simulated)
    low, high = np.percentile(rows, [5, 95])
    image = axes.imshow(rows[:60, :400], aspect="auto", interpolation="none", vmin=low, vmax=high)
    axes.figure.colorbar(image, label=f"Power ({traces.unit or 'as imported'})")
    return axes.figure


picture(samples, "As imported")

# %% [markdown]
# Take a piece of one good trace, the *reference*, as a *pattern*, and look for it in the others. It
# must be far enough from both ends to be in every trace. For your own traces, choose these three by
# eye: zoom in the viewer until you find a shape that does not repeat. It opens at the pattern.

# %%
REFERENCE = int(np.argsort(samples.std(axis=1))[len(samples) // 2])  # one of ordinary size
MARGIN = 100  # no two traces are further apart than this
LENGTH = 400

pattern = samples[REFERENCE, MARGIN : MARGIN + LENGTH]
evaluate.view(traces, rows=[REFERENCE], zoom=(MARGIN, MARGIN + LENGTH))

# %% [markdown]
# ### Exercise 2
#
# Slide the pattern along a trace, and at each position calculate Pearson's correlation with the
# samples under it. `sliding_window_view(trace, n)` has a row for each piece of `n` samples.


# %%
def likeness(trace, pattern):
    """Element i is the correlation of the pattern with trace[i : i + len(pattern)]."""
    # BEGIN SOLUTION
    pieces = sliding_window_view(trace, len(pattern))
    pieces, pattern = pieces - pieces.mean(axis=1, keepdims=True), pattern - pattern.mean()
    return pieces @ pattern / (np.linalg.norm(pieces, axis=1) * np.linalg.norm(pattern))
    # END SOLUTION


# %%
lab.check("likeness", likeness)

# %%
curves = np.array([likeness(trace[: LENGTH + 2 * MARGIN], pattern) for trace in samples])
shifts, scores = curves.argmax(axis=1) - MARGIN, curves.max(axis=1)
ranked = np.argsort(scores)
axes = lab.axes("Finding the pattern", "Shift (samples)", "Correlation", simulated=traces.simulated)
axes.plot(range(-MARGIN, MARGIN + 1), curves[ranked[len(ranked) // 2]], label="a typical trace")
axes.plot(range(-MARGIN, MARGIN + 1), curves[ranked[0]], "--", label="the worst trace")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# The position of the peak says how far to move a trace. Its height says whether to trust it.

# %%
axes = lab.axes("Each trace's best match", "Correlation", "Traces", simulated=traces.simulated)
axes.hist(scores, bins=50, range=(0, 1))
axes.figure

# %% [markdown]
# ### Exercise 3
#
# Move each trace back by its shift, and drop those that match badly. `np.roll` moves an array, and
# puts the values that leave one end back at the other. Take care that each trace keeps its own
# plaintext.


# %%
def tidy(samples, plaintexts, shifts, scores, least):
    """Returns the pair (aligned samples, plaintexts), for the traces that score at least `least`.

    A shift of 5 means that things happen 5 samples later in that trace than in the reference.
    """
    # BEGIN SOLUTION
    aligned = np.array([np.roll(row, -shift) for row, shift in zip(samples, shifts, strict=True)])
    return aligned[scores >= least], plaintexts[scores >= least]
    # END SOLUTION


# %%
lab.check("tidy", tidy)

# %%
LEAST = 0.4  # in the gap of your histogram

aligned, plaintexts = tidy(samples, traces.columns["plaintext"][:], shifts, scores, LEAST)
aligned, plaintexts = np.asarray(aligned), np.asarray(plaintexts, np.uint8)
print(f"Kept {len(aligned)} of {len(samples)} traces.")
picture(aligned, "Aligned")

# %% [markdown]
# Arrays of your own become a trace set through a NumPy file.

# %%
np.savez(lab.folder / "aligned.npz", samples=aligned, plaintext=plaintexts)
tidied = store.import_files(
    lab.folder / "aligned.npz", lab.folder / "aligned", simulated=traces.simulated, overwrite=True
)

# %% [markdown]
# ## Working in scared
#
# scared splits an attack into parts that you can replace:
#
# | Part | Says | In lab 5 |
# |---|---|---|
# | Container | Which traces, and which samples | `samples` |
# | Selection function | Which value the chip computes, under each guess | `SBOX[known ^ guess]` |
# | Model | How a value leaks | `WEIGHT` |
# | Distinguisher | How to compare that with the traces | `correlate` |
# | Discriminant | How a curve becomes one score | `abs(r).max(axis=1)` |
#
# ### Exercise 4
#
# Write the selection function. scared fills in its arguments by name: `plaintext` is that column,
# traces by 16, and `guesses` is 0 to 255. The S-box is `scared.aes.SBOX`.


# %%
def sbox_output(plaintext, guesses):
    """Returns an array of traces by guesses by 16 bytes."""
    # BEGIN SOLUTION
    return scared.aes.SBOX[plaintext[:, None, :] ^ guesses[:, None]]
    # END SOLUTION


# %%
lab.check("sbox_output", sbox_output)

# %%
attack = scared.CPAAttack(
    selection_function=scared.attack_selection_function(sbox_output),
    model=scared.HammingWeight(),
    discriminant=scared.maxabs,
    convergence_step=15,
)
attack.run(scared.Container(store.trace_header_set(tidied)))

history = attack.convergence_traces[:, 0]  # for byte 0: guesses by steps
counts = np.minimum(15 * np.arange(1, history.shape[1] + 1), len(tidied))
best = history[:, -1].argmax()
axes = lab.axes("Byte 0, in scared", "Traces", "Peak correlation", simulated=traces.simulated)
others = axes.plot(counts, np.delete(history, best, axis=0).T, color="silver", linewidth=0.5)
others[0].set_label("the other 255")
axes.plot(counts, history[best], "o-", label=f"guess {best:#04x}")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# ### Exercise 5
#
# Nobody gave you the key, so you must confirm it as an attacker would. `attack.scores` is guesses
# by 16 bytes, and `scared.aes.encrypt(plaintext, key)` takes two arrays of `uint8`.


# %%
def confirmed_key(scores, plaintext, ciphertext):
    """Returns the best guesses as 16 bytes if they give this ciphertext, and otherwise b""."""
    # BEGIN SOLUTION
    key = scores.argmax(axis=0).astype(np.uint8)
    return bytes(key) if np.array_equal(scared.aes.encrypt(plaintext, key), ciphertext) else b""
    # END SOLUTION


# %%
lab.check("confirmed_key", confirmed_key)

# %%
key = confirmed_key(attack.scores, traces.columns["plaintext"][0], traces.columns["ciphertext"][0])
print(f"The key is {key.hex()}." if key else "Not confirmed. Look again at the alignment.")

# %% [markdown]
# The kit's own attack should now agree. To give the set to someone without the kit, export it:
# `.ets` is scared's format, and `.trs`, `.cwp` and `.npz` are there too.

# %%
store.export_file(tidied, lab.folder / "aligned.ets", overwrite=True)
analysis.cpa(tidied, "aes-first-round")

# %% [markdown]
# ## Questions
#
# 1. A leak is at any of 100 samples with equal probability. What does that do to its correlation,
#    and to the number of traces that an attack needs?
#
#    > At any one sample only one trace in 100 has it, so the correlation falls about a
#    > hundredfold, and the traces rise by about the square of that. It is worse still, since the
#    > other instructions at that sample add noise. Aligning undoes all of it.
#
# 2. Why does the correlation curve have so many smaller peaks? Try a `LENGTH` of 20.
#
#    > AES is made of loops, so a piece also matches one iteration to either side. A short pattern
#    > inside a loop can hardly tell those apart, so traces may be aligned to the wrong byte. Even
#    > noise matches it somewhere, so the bad traces are kept too. A good pattern is long, and spans
#    > the end of one loop and the start of another.
#
# 3. Only a tenth of the traces are bad. Set `LEAST` to 0. Why do they do so much harm?
#
#    > Their values are large. Correlation divides by each sample's whole variance, and a few large
#    > values that have nothing to do with the key make up most of it.
#
# 4. Python's `sorted` puts `aes_10.csv` before `aes_2.csv`. What would you see if you read the
#    files in that order?
#
#    > Traces that look and align perfectly, and an attack that finds nothing, since they are paired
#    > with the wrong plaintexts. To test the pairing, look for the plaintext itself, which needs no
#    > key.
#
# 5. Was it cheating to choose traces by their scores?
#
#    > No: the choice used only the samples, which an attacker has. It would be cheating to keep
#    > the traces that agree with the known key.
#
# 6. A chip waits a random time between every two S-boxes. Is one shift for each trace enough?
#
#    > No. It aligns only the part near the pattern. Align on each S-box in turn, or stretch the
#    > traces to fit, or add up a window of samples and use more traces.
