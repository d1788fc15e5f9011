# %% [markdown]
# # Lab 1: A first trace
#
# A chip draws current whenever its transistors switch, so the current from its supply is a record
# of what it computes. Today you take that record, a *power trace*, and learn to read it.
#
# **Goals.** In about 60 minutes you will:
#
# - record a trace, and say what the trigger, a sample and a clock cycle are;
# - find the rounds of AES in it, and the instruction behind any sample;
# - separate three things in a trace: the instruction, the data and the noise.
#
# **Prerequisites.** Python with a little NumPy. AES is a cipher: it uses a secret *key* to turn a
# 16-byte *plaintext* into a *ciphertext*. It repeats the same steps ten times, and each time is a
# *round*.
#
# Run each cell with Shift+Enter. Write your own code where you see `...`. The cell after each
# exercise says "Right", or "Not yet" with a hint.
#
# You can stop a slow cell with the square button, and run it again later. The *kernel*, the Python
# behind this page, forgets everything when it restarts. Then choose Run > Run All Above Selected
# Cell.
#
# The next cell chooses where traces come from. A *ChipWhisperer* is a USB device that measures the
# power of a small board. The *simulator* is a program that acts as both, so you need no hardware.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np

from leaklab import capture, course, evaluate

lab = course.Lab(1, TARGET)
lab

# %% [markdown]
# ## The trigger
#
# The *target* is the chip that we measure: a microcontroller, which is a whole small computer. We
# send it a key and a plaintext over a serial line. Its program, the *firmware*, raises a pin, the
# *trigger*, just before it encrypts, and lowers it just after. When the trigger rises, the *scope*
# (oscilloscope) starts to measure the supply at regular times. Each measurement is a *sample*.
#
# An *experiment* names a *variant*, one of the kit's implementations of a cipher, and the *region*
# of its code during which the trigger is high. Here the variant is `aes-sbox`, a simple AES. To
# *record* or *capture* is to run it and keep the traces. `lab.experiment` and `lab.record` are the
# kit's `capture.Experiment` and `capture.record`, with your target and a folder filled in.

# %%
experiment = lab.experiment("aes-sbox", region="cipher")
traces = lab.record(experiment, "aes", 100)
traces

# %% [markdown]
# A *trace set* has one row of samples for each encryption, and *columns* for what else is known
# about it. `cycles` is how long the trigger was high, in *clock cycles*: the steps in which the
# chip works.

# %%
trace = traces.scaled(0)
cycles = int(traces.columns["cycles"][0])
print("plaintext        ", bytes(traces.columns["plaintext"][0]).hex())
print("ciphertext       ", bytes(traces.columns["ciphertext"][0]).hex())
print("samples          ", len(trace))
print("cycles           ", cycles)
print("samples a cycle  ", traces.samples_per_cycle)
print("seconds a sample ", traces.sample_interval)

# %% [markdown]
# ## Clock cycles
#
# A ChipWhisperer gives the target its clock, so the two are *synchronous*: the samples keep the
# same position within each cycle. In this course there is one sample for each cycle, but other
# scopes take many.
#
# ### Exercise 1
#
# Turn a count of cycles into microseconds.


# %%
def microseconds(cycles, samples_per_cycle, sample_interval):
    """`sample_interval` is the seconds from one sample to the next."""
    # BEGIN SOLUTION
    return cycles * samples_per_cycle * sample_interval * 1e6
    # END SOLUTION


# %%
lab.check("microseconds", microseconds)

# %%
took = microseconds(cycles, traces.samples_per_cycle, traces.sample_interval)
print(f"One block takes {took:.0f} microseconds, at {cycles / took:.2f} MHz.")

# %% [markdown]
# ## Rounds
#
# The next cell opens a trace in the *viewer*. Count how often its pattern repeats. Then zoom in, by
# scrolling or by dragging over a part, until you see just one round. How many different shapes do
# you see in it?

# %%
evaluate.view(traces, rows=[0])

# %% [markdown]
# ### Exercise 2
#
# Let the computer find the length of a round, the *period*. Subtract the trace's mean. For each
# `lag`, multiply the trace by a copy of itself shifted by that many samples, and average the
# products. This *autocorrelation* is greatest when the copy is shifted by one whole period.


# %%
def period(trace, lags):
    """Returns the lag, from `lags`, at which the trace is most similar to itself."""
    # BEGIN SOLUTION
    centred = trace - trace.mean()
    return max(lags, key=lambda lag: np.mean(centred[lag:] * centred[:-lag]))
    # END SOLUTION


# %%
lab.check("period", period)

# %%
round_cycles = period(trace[:cycles], range(cycles // 15, cycles // 7))
print(f"A round takes {round_cycles} cycles, and the region holds {cycles / round_cycles:.2f}.")
axes = lab.axes("Two rounds, one over the other", "Cycle, from the start of the piece", "Power")
axes.plot(trace[3 * round_cycles :][:150], label="from round 4")
axes.plot(trace[4 * round_cycles :][:150], "--", label="one period later")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# ## Instructions
#
# An *instruction* is one step of the firmware, such as a load from memory, an addition, or a
# *branch*, which jumps to another instruction. Zoom further into the viewer above, and its band
# names them. The simulator runs the same firmware as a board, so it can also make a *listing* of
# what ran in each cycle. An instruction's current lasts into the next cycle or two, so a sample
# also holds some of what ran just before it. On a real board the whole trace may be a few cycles
# later than the listing.

# %%
listing = capture.listing(experiment)
listing.during(0, 40)

# %%
axes = lab.axes("The first 40 cycles", "Clock cycle", "Power")
axes.plot(trace[:40], "o-")
edge = axes.get_xaxis_transform()
for step in listing.during(0, 40):
    axes.text(step.start, 0.98, step.mnemonic, rotation=90, ha="center", va="top", transform=edge)
    axes.axvline(step.start - 0.5, color="grey", linewidth=0.4)
axes.margins(x=0.02, y=0.35)
axes.figure

# %% [markdown]
# ### Exercise 3
#
# Which instructions draw the most power? Each step of a listing has a `mnemonic`, the instruction's
# short name, a first cycle `start`, and a number of `cycles`. For each mnemonic, average the trace
# over every cycle spent on it.


# %%
def power_by_mnemonic(trace, listing):
    """Returns a dict from each mnemonic to its mean power."""
    # BEGIN SOLUTION
    seen = {}
    for step in listing:
        seen.setdefault(step.mnemonic, []).extend(trace[step.start : step.start + step.cycles])
    return {mnemonic: np.mean(values) for mnemonic, values in seen.items() if values}
    # END SOLUTION


# %%
lab.check("power_by_mnemonic", power_by_mnemonic)

# %%
power = power_by_mnemonic(trace, listing)
names = sorted(power, key=power.get)
axes = lab.axes("Mean power of each instruction", "Instruction", "Mean power")
axes.bar(names, [power[name] for name in names])
axes.tick_params(axis="x", rotation=60)
axes.figure

# %% [markdown]
# ## Data and noise
#
# Your 100 traces all ran the same instructions, which give them their shape. Yet they differ a
# little. Here are five, over one another.

# %%
evaluate.view(traces, rows=range(5), zoom=(0, 40))

# %% [markdown]
# Some of that is *noise*, which is random in every measurement, and some is the plaintext. To
# separate the two, alternate between one fixed plaintext and random ones. An experiment can take
# its inputs from a function of yours.
#
# ### Exercise 4
#
# Measure how much each sample varies from trace to trace.


# %%
def same_or_random(index, rng):
    return {"plaintext": rng.randbytes(16) if index % 2 else bytes(16)}


in_turn = lab.experiment("aes-sbox", region="cipher", inputs=same_or_random)
mixed = lab.record(in_turn, "in-turn", 200).scaled(slice(None))


# %%
def spread(samples):
    """`samples` has a row for each trace. Returns the standard deviation at each sample."""
    # BEGIN SOLUTION
    return samples.std(axis=0)
    # END SOLUTION


# %%
lab.check("spread", spread)

# %%
axes = lab.axes("What makes traces differ", "Clock cycle", "Standard deviation")
axes.plot(spread(mixed[1::2])[:250], label="random plaintexts")
axes.plot(spread(mixed[::2])[:250], "--", label="one plaintext")
axes.set_ylim(0)
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# Wherever the first curve is above the second, the power depends on the *data*. We say that the
# data *leaks* there. The attacks on data in this course all use that difference.
#
# ### Exercise 5
#
# Now follow a single byte. In group 0 the plaintext's first byte is 0x00, and in group 1 it is
# 0xff. The other bytes are random, so their effect cancels in the mean. Find the cycle at which
# the two groups' mean traces differ most, in either direction.


# %%
def one_byte_differs(index, rng):
    group = index % 2
    return {"plaintext": bytes([0xFF * group]) + rng.randbytes(15), "group": group}


marked = lab.experiment("aes-sbox", region="cipher", inputs=one_byte_differs)
two_groups = lab.record(marked, "two-groups", 200)


# %%
def best_sample(samples, groups):
    """`groups` has a 0 or a 1 for each row of `samples`. Returns the index of a sample."""
    # BEGIN SOLUTION
    difference = samples[groups == 1].mean(axis=0) - samples[groups == 0].mean(axis=0)
    return np.abs(difference).argmax()
    # END SOLUTION


# %%
lab.check("best_sample", best_sample)

# %%
early = two_groups.scaled(slice(None))[:, :200]  # before AES mixes the bytes
cycle = best_sample(early, two_groups.columns["group"][:])
print("The byte shows most at cycle", cycle)
capture.listing(marked).during(cycle - 2, cycle + 3)

# %% [markdown]
# ## Questions
#
# 1. The region is not a whole number of rounds. Why?
#
#    > AES adds the key once before the first round, and the last round leaves out MixColumns, the
#    > step that mixes the bytes. So the region is nine whole rounds, a short one and a little more.
#
# 2. Which kinds of instruction draw the most and the least, and why might that be?
#
#    > On the ARM, the default target, branches are among the highest, and most arithmetic is low.
#    > Reading the flash memory, which holds the firmware, takes much current, and a branch fetches
#    > new instructions from it. Whatever follows a branch is high too, from the rest of that
#    > current. The simulator's model was fitted to measured traces of this chip. Its model of the
#    > XMEGA, an 8-bit target, was not: that one assumes that loads and stores are highest, since
#    > they drive the long wires to memory, and that branches are lowest. A real ChipWhisperer's
#    > trace may be inverted, because it measures a voltage that falls with current.
#
# 3. The power is often below zero. Is the chip giving energy back?
#
#    > No. The scope is AC-coupled: it removes the steady current and keeps the changes.
#
# 4. The noise of one trace is $\sigma$. What is the noise of the mean of 100 traces of one input?
#    What does that say about adding noise as a defence?
#
#    > $\sigma / 10$. Noise that is $k$ times larger costs the attacker $k^2$ times the traces, so
#    > it slows an attack but does not stop one.
#
# 5. A real product has no trigger pin. What could an attacker use?
#
#    > Anything at a fixed time from the cipher: the last byte on the serial line, a reset, or a
#    > shape in the trace itself. The traces must then be aligned, as in lab 9.
