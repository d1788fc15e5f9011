# %% [markdown]
# # Lab 5: CPA
#
# Lab 4 showed that constant-time code still leaks through its data. *Correlation power analysis*
# (CPA) turns that into the key: guess a small piece of it, predict the power, and see which guess
# the traces agree with.
#
# **Goals.** In about 90 minutes you will:
#
# - write a whole CPA, and recover an AES key with it;
# - measure how many traces it needs;
# - apply the idea to a constant-time GHASH, and forge a message again.
#
# **Prerequisites.** Labs 1 to 4. NumPy's broadcasting and matrix product.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np

from leaklab import analysis, ciphers, course, evaluate

lab = course.Lab(5, TARGET)
lab

# %% [markdown]
# ## AES, a byte at a time
#
# AES begins by computing `SBOX[plaintext[i] ^ key[i]]` for each of 16 bytes. The *S-box* is a
# public table of 256 bytes. Each result depends on one byte that you know and one that you want.
# That makes 16 searches of 256 guesses, instead of one of $2^{128}$.
#
# The *leakage model* is that moving a value draws power in proportion to its Hamming weight. A chip
# leaks in many more ways, and so does the simulator, but an attack needs only one of them. Here are
# both tables, and 200 traces that all take the same time.

# %%
WEIGHT = np.array([value.bit_count() for value in range(256)])

powers = [1]  # of 3, in AES's field
for _ in range(254):
    powers.append(powers[-1] ^ (powers[-1] << 1) ^ (0x11B * (powers[-1] >> 7)))
inverse = np.zeros(256, int)
inverse[powers] = [powers[-i] for i in range(255)]
mixed = np.bitwise_xor.reduce([inverse << shift for shift in range(5)])
SBOX = (mixed ^ (mixed >> 8) ^ 0x63) & 0xFF

aes = lab.experiment("aes-sbox", region="cipher")
traces = lab.record(aes, "aes", 200)
first_round = int(traces.columns["cycles"][0]) // 8
samples = traces.samples[:, :first_round].astype(float)
plaintexts = traces.columns["plaintext"][:]
traces

# %% [markdown]
# ### Exercise 1
#
# Predict the power of every trace under every guess. An array can index a table, as in
# `SBOX[values]`, and `column[:, None] ^ row` gives every pair.


# %%
def predictions(known):
    """`known` has a byte for each trace. Returns S-box output weights, traces by 256 guesses."""
    # BEGIN SOLUTION
    return WEIGHT[SBOX[known[:, None] ^ np.arange(256)]]
    # END SOLUTION


# %%
lab.check("predictions", predictions)

# %% [markdown]
# ### Exercise 2
#
# You do not know when the S-box runs, so compare every guess with every sample. Pearson's
# *correlation* says how near two columns are to a straight line. It is 1 or -1 if they lie on one,
# and near 0 if they are unrelated. For $x$ and $y$, after subtracting the mean of each, it is
#
# $$r = \frac{\sum_i x_i y_i}{\sqrt{\sum_i x_i^2 \sum_i y_i^2}}$$
#
# One matrix product, `x.T @ y`, gives all the numerators at once.


# %%
def correlate(predicted, samples):
    """From traces by guesses, and traces by samples, returns guesses by samples."""
    # BEGIN SOLUTION
    x, y = predicted - predicted.mean(axis=0), samples - samples.mean(axis=0)
    return x.T @ y / np.sqrt(np.outer((x**2).sum(axis=0), (y**2).sum(axis=0)))
    # END SOLUTION


# %%
lab.check("correlate", correlate)

# %%
r = np.asarray(correlate(np.asarray(predictions(plaintexts[:, 0])), samples))
best = abs(r).max(axis=1).argmax()
axes = lab.axes("Byte 0 of the key", "Clock cycle", "Correlation")
others = np.delete(r, best, axis=0)
limits = others.min(axis=0), others.max(axis=0)
axes.fill_between(range(first_round), *limits, color="silver", label="the other 255")
axes.plot(r[best], label=f"guess {best:#04x}")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# ### Exercise 3
#
# Recover the whole key. Some probes invert the trace, and your attack should work with those too.


# %%
def recover_key(plaintexts, samples):
    """Returns 16 bytes."""
    # BEGIN SOLUTION
    scores = [abs(correlate(predictions(known), samples)).max(axis=1) for known in plaintexts.T]
    return bytes(int(score.argmax()) for score in scores)
    # END SOLUTION


# %%
lab.check("recover_key", recover_key)

# %%
print("Recovered:", bytes(recover_key(plaintexts, samples)).hex())
print("The truth:", aes.key.hex())

counts, correct = [12, 14, 16, 20, 24, 32, 48, 64], []
for count in counts:
    found = recover_key(plaintexts[:count], samples[:count])
    correct.append(sum(ours == theirs for ours, theirs in zip(found, aes.key, strict=True)))
axes = lab.axes("How many traces are enough?", "Traces", "Correct key bytes")
axes.plot(counts, correct, "o-")
axes.set(ylim=(0, 17), yticks=range(0, 17, 4))
axes.figure

# %% [markdown]
# A real attacker cannot look at the key. The kit's attack says whether it is *confident*, which
# means that the evidence is too strong to be chance, and why.

# %%
analysis.cpa(traces, "aes-first-round")

# %% [markdown]
# ## GHASH
#
# `gcm-ct` has no branches. Lab 3 still read it from the heights of one trace, but that needs low
# noise. CPA compensates for noise with more traces.

# %%
gcm = lab.experiment("gcm-ct", region="mac")
macs = lab.record(gcm, "gcm-ct", 1000)

# %% [markdown]
# CPA needs a value that depends on known data and on a *small* part of the secret. The loop's
# running sum `z` is such a value: after $k$ iterations it depends on the block and on H's first
# $k$ bits.
#
# ```python
# z, v = 0, block
# for bit in bits:
#     z ^= v & -bit
#     v = (v >> 1) ^ ((0xE1 << 120) & -(v & 1))
# ```
#
# ### Exercise 4
#
# Predict the power. The chip holds `z` in several *registers*, the core's own small stores of one
# word each, so we model one: the weight of its top `width` bits.


# %%
def sum_weight(block, bits, width):
    """For a block of 16 bytes, after the iterations for `bits`, a list of H's first bits."""
    # BEGIN SOLUTION
    z, v = 0, int.from_bytes(block)
    for bit in bits:
        z ^= v & -bit
        v = (v >> 1) ^ ((0xE1 << 120) & -(v & 1))
    return (z >> (128 - width)).bit_count()
    # END SOLUTION


# %%
lab.check("sum_weight", sum_weight)

# %% [markdown]
# First try the model as a test lab would, knowing H. Each sum should give a peak at its own time,
# and again for as long as zeros in H leave it unchanged. A sum with one wrong bit should give no
# peak.

# %%
WIDTH = {"cwlite-xmega": 8, "cw308-msp430": 16}.get(lab.board, 32)
blocks = [bytes(block) for block in macs.columns["aad"]]
mac_samples = macs.samples[:].astype(float)
h = ciphers.hash_key(gcm.key)
h_bits = np.unpackbits(np.frombuffer(h, np.uint8)).tolist()

guesses = {
    "32 correct bits": h_bits[:32],
    "96 correct bits": h_bits[:96],
    "64 bits, one wrong": [*h_bits[:40], 1 - h_bits[40], *h_bits[41:64]],
}
predicted = np.array([[sum_weight(b, bits, WIDTH) for bits in guesses.values()] for b in blocks])
axes = lab.axes("Where the running sum shows", "Clock cycle", "|Correlation|")
for name, curve in zip(guesses, np.abs(correlate(predicted, mac_samples)), strict=True):
    axes.plot(curve, linewidth=0.7, label=name)
    if "wrong" not in name:
        axes.annotate(name, (curve.argmax(), curve.max()), va="bottom", ha="center")
axes.margins(y=0.12)
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# So an attacker can *extend and prune*: guess a few more bits, keep the guesses whose sums give
# peaks, and continue. Wrong guesses that resemble the correct one also give peaks, called *ghosts*,
# so the search must be able to go back. The kit has such a search, and it reads only the samples
# and the blocks.

# %%
found = analysis.cpa(macs, "ghash")
found

# %%
evaluate.forge(macs, found.secret, text=b"Constant time!") if found.secret else "Take more traces."

# %% [markdown]
# ## Questions
#
# 1. Why predict the S-box's output, and not its input `plaintext ^ key`? Try it.
#
#    > With the input, a guess that is one bit wrong still correlates at three quarters of the
#    > correct one, and a guess with every bit inverted scores the same as the correct one. The
#    > guess 0 also matches the plaintext being loaded. The S-box is nonlinear, so a guess that is
#    > almost correct predicts nothing.
#
# 2. The correct guess has several peaks. Why?
#
#    > The value is handled several times: loaded from the table, stored, and loaded again by AES's
#    > next steps, ShiftRows and MixColumns. The wires that carry it also keep it until the next
#    > value replaces it, which can give a smaller peak later.
#
# 3. Would the attack work if the victim encrypted one plaintext 200 times?
#
#    > No. Every prediction would be a constant, and correlation needs variation.
#
# 4. A peak of $r$ takes roughly $28 / r^2$ traces to become visible. What does ten times the noise
#    cost?
#
#    > Once noise dominates, $r$ falls tenfold, so it costs a hundred times the traces.
#
# 5. Which attackers does `gcm-ct` stop, and which not? What would a defence against CPA have to do?
#
#    > It stops those who time it, or who read its branches. It does not stop one who reads the
#    > data in its power. A defence against CPA must make the values unpredictable, as in lab 6,
#    > or change the key before enough traces are seen.
