# %% [markdown]
# # Lab 2: Timing
#
# A *side channel* is something that a device gives away while it works, such as its power. The
# cheapest one needs only a stopwatch. AES-GCM encrypts a message, and *authenticates* it: it adds a
# *tag*, which no longer fits if anyone alters the message. Today you time three implementations of
# *GHASH*, the part that computes the tag. All three give the same answers.
#
# **Goals.** In about 75 minutes you will:
#
# - predict a leaky function's time to the cycle, from its inputs;
# - turn one measured time into knowledge of a secret, and say how many bits that is;
# - write *constant-time* code, whose time depends on no secret, and see what it costs.
#
# **Prerequisites.** Lab 1. Python's bit operators, and fitting a straight line.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import math

import numpy as np

from leaklab import capture, ciphers, course
from leaklab.analysis import plots

lab = course.Lab(2, TARGET)
lab

# %% [markdown]
# ## The multiplication
#
# GHASH multiplies each 16-byte block of a message by a secret, the *hash key* H, which is the AES
# encryption of a block of zeros. The variant `gcm-nct` (not constant time) multiplies as the
# standard describes it. With the block and H as 128-bit numbers, *big-endian* (the first byte is
# the highest):
#
# ```python
# z, v = 0, block
# for i in range(128):
#     if h >> (127 - i) & 1:      # the first branch
#         z ^= v
#     overflow = v & 1
#     v >>= 1
#     if overflow:                # the second branch: a reduction
#         v ^= 0xE1 << 120
# ```
#
# An *addition* here is an XOR, and a *reduction* keeps the product within 128 bits.
#
# In the region `mac` (message authentication code), the trigger is high during one such
# multiplication. Its block is the first of the *associated data* (`aad`), a header that is
# authenticated but not encrypted. Suppose that you own a copy of the device, and can give it any
# key. Measure its time with 300 different keys. We want only the trigger's length, so each trace is
# cut to a few samples.

# %%
own_copy = lab.experiment("gcm-nct", region="mac", inputs="random-key")
own = lab.record(own_copy, "own", 300, samples=100)
plots.timing_histogram(own)

# %% [markdown]
# ### Exercise 1
#
# How often is the first branch taken? `int.from_bytes` turns bytes into a big-endian number.


# %%
def additions(h):
    """Returns how often `z ^= v` runs, for a hash key of 16 bytes."""
    # BEGIN SOLUTION
    return int.from_bytes(h).bit_count()
    # END SOLUTION


# %%
lab.check("additions", additions)


# %%
def time_against_additions(traces, title):
    added = [additions(ciphers.hash_key(bytes(key))) for key in traces.columns["key"]]
    axes = lab.axes(title, "Additions", "Cycles", simulated=traces.simulated)
    axes.plot(added, traces.columns["cycles"][:], ".")
    axes.locator_params(integer=True)
    return axes.figure


time_against_additions(own, f"Time against the first branch, on {lab.board}")

# %% [markdown]
# The time follows the *Hamming weight* of H, its number of ones. On the ChipWhisperer-Lite's two
# targets, the ARM and the XMEGA, the points lie exactly on a line. A *core* is the processor inside
# a chip. Now run the same C code on another core, a simulated Cortex-M0, which is ARM's smallest.

# %%
on_m0 = lab.experiment("gcm-nct", board="cwnano", region="mac", inputs="random-key")
m0 = lab.record(on_m0, "m0", 300, samples=100, scope=None)
time_against_additions(m0, "Time against the first branch, on a Cortex-M0")

# %% [markdown]
# These points are scattered around their line, yet a cycle count has no noise. The cause is the
# second branch.
#
# ### Exercise 2
#
# Count the reductions. Which input do they depend on?


# %%
def reductions(block):
    """Returns how often `v ^= 0xE1 << 120` runs, for a block of 16 bytes."""
    # BEGIN SOLUTION
    v, count = int.from_bytes(block), 0
    for _ in range(128):
        overflow = v & 1
        v >>= 1
        if overflow:
            v ^= 0xE1 << 120
            count += 1
    return count
    # END SOLUTION


# %%
lab.check("reductions", reductions)

# %% [markdown]
# ## A model of the time
#
# $$\text{cycles} = \text{base} + a \cdot \text{additions} + r \cdot \text{reductions}$$
#
# ### Exercise 3
#
# Find the three costs by *least squares*, which makes the sum of the squared errors smallest.
# `np.linalg.lstsq(table, cycles, rcond=None)[0]` gives one cost for each column of `table`, and
# `np.column_stack` makes a table.


# %%
def fit(added, reduced, cycles):
    """From three arrays with an entry for each run, returns (base, a, r)."""
    # BEGIN SOLUTION
    table = np.column_stack([np.ones(len(cycles)), added, reduced])
    return np.linalg.lstsq(table, cycles, rcond=None)[0]
    # END SOLUTION


# %%
lab.check("fit", fit)


# %%
def costs_of(traces):
    added = np.array([additions(ciphers.hash_key(bytes(key))) for key in traces.columns["key"]])
    reduced = np.array([reductions(bytes(block)) for block in traces.columns["aad"]])
    cycles = traces.columns["cycles"][:].astype(float)
    base, a, r = fit(added, reduced, cycles)
    error = np.abs(base + a * added + r * reduced - cycles).max()
    print(f"{traces.origin['board']}: base {base:.0f}, a = {a:z.2f}, r = {r:z.2f}.", end=" ")
    print(f"The worst error is {error:.2f} cycles.")
    return base, a, r


costs_of(m0)
costs = costs_of(own)

# %% [markdown]
# ## The attack
#
# Now a victim, whose key you do not know, authenticates one message. You see the message and the
# time.
#
# ### Exercise 4
#
# Calculate the weight of the victim's H.


# %%
def weight_of_h(cycles, block, costs):
    """Returns a whole number, from one run's time, its block, and (base, a, r)."""
    # BEGIN SOLUTION
    base, a, r = costs
    return round((cycles - base - r * reductions(block)) / a)
    # END SOLUTION


# %%
lab.check("weight_of_h", weight_of_h)

# %%
victim = lab.experiment("gcm-nct", region="mac")
seen = lab.record(victim, "victim", 1, samples=100)
weight = weight_of_h(float(seen.columns["cycles"][0]), bytes(seen.columns["aad"][0]), costs)
print("From the time:", weight, "ones")
print("The truth:    ", additions(ciphers.hash_key(victim.key)), "ones")

# %% [markdown]
# ### Exercise 5
#
# How much did you learn? There were $2^{128}$ possible hash keys. Count those that are left, with
# `math.comb`, and give the knowledge gained in bits.


# %%
def bits_learned(weight):
    # BEGIN SOLUTION
    return 128 - math.log2(math.comb(128, weight))
    # END SOLUTION


# %%
lab.check("bits_learned", bits_learned)

# %%
print(f"This victim leaked {bits_learned(weight):.1f} bits.")
axes = lab.axes("What the weight reveals", "Weight of H", "Bits learned")
axes.plot(range(40, 89), [bits_learned(w) for w in range(40, 89)], label="any weight")
axes.plot(weight, bits_learned(weight), "o", label="your victim")
axes.set_ylim(0)
axes.legend()
axes.figure

# %% [markdown]
# ## Constant time
#
# `gcm-ct` replaces each branch with a *mask*, a number whose bits are all ones or all zeros, and so
# always does the work.
#
# ### Exercise 6
#
# Write one step of it with no `if`, `and`, `or` or indexing. What is `-1` in binary, and `-0`?


# %%
def step(z, v, bit):
    """One iteration of the loop, where `bit` is a bit of H. Returns the new (z, v)."""
    # BEGIN SOLUTION
    z ^= v & -bit
    return z, (v >> 1) ^ ((0xE1 << 120) & -(v & 1))
    # END SOLUTION


# %%
lab.check("step", step)

# %% [markdown]
# Python's own integers are not constant-time, but the same lines in C can be. `gcm-ctp` goes
# further: it multiplies whole *words*, the numbers that the core handles at once. It also uses
# Karatsuba's method, which gets a product from three half-size products instead of four. Time all
# three.
#
# Equal times could hide different instructions. So we also *survey* each on the simulator, which
# counts the distinct sequences of instructions, or *flows*.

# %%
rows = []
for variant in ("gcm-nct", "gcm-ct", "gcm-ctp"):
    experiment = lab.experiment(variant, region="mac", inputs="random-key")
    times = lab.record(experiment, variant, 200, samples=100).columns["cycles"][:].tolist()
    flows = capture.survey(experiment, 200).distinct_flows
    rows.append((variant, min(times), np.mean(times), max(times), len(set(times)), flows))
names = ("variant", "fewest cycles", "mean", "most", "distinct times", "simulated flows")
lab.table("One multiplication, with 200 keys", names, rows)

# %% [markdown]
# ## Questions
#
# 1. On the Cortex-M0, both branches change the time. Which one matters in this region, and why?
#    Does that hold for a message's second block?
#
#    > The first, since it depends on H. The second depends on the block, which is public. But the
#    > second block is first XORed with the product so far, which depends on H. From then on the
#    > reductions leak too, and differently for each message.
#
# 2. Would timing the victim's first block a million more times give you more of H?
#
#    > No. Every run gives the same weight, which is about 4 bits of information. Repeats help only
#    > against noise, such as a network's. Lab 3 gets all 128 bits by timing each iteration
#    > separately.
#
# 3. Must constant-time code be slower? Use your table.
#
#    > `gcm-ct` is slower than the average `gcm-nct`, because it always does both steps. `gcm-ctp`
#    > is faster than either. The algorithm matters more than the masks do.
#
# 4. On the Lite's ARM and XMEGA, $r$ is 0. How can a reduction cost no time? A colleague proposes
#    to make $a$ zero too, by padding with `nop`s, instructions that do nothing. What would the
#    table show, and is the code safe?
#
#    > Jumping over the reduction's one instruction takes as long as running it. With padding there
#    > would be one distinct time, but still 200 flows. That is safe from a timing attack, for one
#    > build on one core. A power trace still shows which side of the branch ran.
#
# 5. Someone else adds a random delay of up to 1,000 cycles. How many runs give the weight now?
#
#    > The delay's standard deviation is about 290 cycles, and that of a mean is $290 / \sqrt{n}$.
#    > To bring that to a quarter of $a$ takes $(1160 / a)^2$ runs: 150,000 for $a = 3$, or 300 for
#    > $a = 70$.
