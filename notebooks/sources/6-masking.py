# %% [markdown]
# # Lab 6: Masking, and second order
#
# CPA works because the attacker can predict the values in the chip. *Masking* makes them
# unpredictable: it splits each secret into random parts, called *shares*, and computes on the
# shares alone. In this lab a *mask* is a random number that hides a value. It is not lab 2's word
# of all ones or all zeros.
#
# **Goals.** In about 90 minutes you will:
#
# - split a secret into shares, and multiply two shared secrets without combining their shares;
# - see why the t-test then passes, and build a test of pairs of samples that does not;
# - find two things that masking depends on: noise, and keeping the shares apart;
# - test a masked GHASH on your target.
#
# **Prerequisites.** Labs 4 and 5. On a board, the last part records for two or three minutes.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np
from scipy.stats import ttest_ind

from leaklab import analysis, capture, ciphers, course, evaluate

lab = course.Lab(6, TARGET)
lab

# %% [markdown]
# ## Shares
#
# ### Exercise 1
#
# Split each secret byte into two shares whose XOR is the secret, so that either alone is uniformly
# random. `rng.integers(0, 256, n)` gives `n` random bytes.


# %%
def split(secrets, rng):
    """From an array of bytes, returns a pair of arrays."""
    # BEGIN SOLUTION
    masks = rng.integers(0, 256, len(secrets))
    return secrets ^ masks, masks
    # END SOLUTION


# %%
lab.check("split", split)

# %% [markdown]
# We start with a very simple model, the *toy chip*, whose power is a byte's Hamming weight plus
# noise. It handles one share in one sample, and the other in the next. As in lab 4, one group has
# a fixed secret, here 0, and the other has random ones.

# %%
WEIGHT = np.array([value.bit_count() for value in range(256)])
rng = np.random.default_rng(lab.experiment("gcm-masked").seed)


def secrets(count):
    return np.zeros(count, int), rng.integers(0, 256, count)


def power(values, noise=0.5):
    return WEIGHT[values] + rng.normal(0, noise, len(values))


def t(first, second):
    return ttest_ind(first, second, equal_var=False).statistic


zeros, randoms = secrets(10_000)
fixed = [power(share) for share in split(zeros, rng)]
varied = [power(share) for share in split(randoms, rng)]
rows = [
    ["the secret itself", t(power(zeros), power(randoms))],
    ["share 0", t(fixed[0], varied[0])],
    ["share 1", t(fixed[1], varied[1])],
    ["both samples added", t(sum(fixed), sum(varied))],
]
lab.table("A toy chip, 20,000 traces", ["power of", "Welch's t"], rows, simulated=True)

# %% [markdown]
# ## Computing on shares
#
# XOR is easy: work on each share by itself. AND, and so any multiplication, is not, since
#
# $$(a_0 \oplus a_1)(b_0 \oplus b_1) = a_0 b_0 \oplus a_0 b_1 \oplus a_1 b_0 \oplus a_1 b_1$$
#
# has terms that mix the shares. Sum those four terms into two shares, and XOR a fresh random
# `mask` into both, where it cancels.
#
# ### Exercise 2
#
# Do that with `&` and `^`. The order matters: the check watches *every* value that you compute,
# also the intermediate ones, and none may depend on $a$ or $b$.


# %%
def masked_and(a0, a1, b0, b1, mask):
    """Returns a pair of shares of (a0 ^ a1) & (b0 ^ b1)."""
    # BEGIN SOLUTION
    return (a0 & b0) ^ mask, (a1 & b1) ^ ((mask ^ (a0 & b1)) ^ (a1 & b0))
    # END SOLUTION


# %%
lab.check("masked_and", masked_and)

# %% [markdown]
# ## Second order
#
# No *mean* depends on the secret, and the t-test compares only means: it is a *first-order* test.
# But look at the two samples together.

# %%
axes = lab.axes("A toy chip's two samples", "Power of share 0", "Power of share 1", simulated=True)
axes.plot(varied[0][:500], varied[1][:500], "x", markersize=4, label="random secrets")
axes.plot(fixed[0][:500], fixed[1][:500], ".", label="the secret 0")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# The shares of 0 are equal, so their samples rise and fall together. The secret has moved from the
# mean into the *covariance*, which measures how much two values vary together.
#
# ### Exercise 3
#
# Move it back. Subtract each sample's mean, and multiply the two. The mean of this *centred
# product* is the covariance, so an ordinary t-test on it is a *second-order* test: one that
# combines two samples.


# %%
def centred_product(first, second):
    """Each has one sample's value in every trace of a group. Returns one number for each trace."""
    # BEGIN SOLUTION
    return (first - first.mean()) * (second - second.mean())
    # END SOLUTION


# %%
lab.check("centred_product", centred_product)

# %%
print(f"At second order, t is {t(centred_product(*fixed), centred_product(*varied)):.1f}.")

# %% [markdown]
# So what has masking gained? Increase the noise. Since $t$ grows as the square root of the trace
# count, one large test says how many traces would bring it to 4.5.

# %%
noises, plain, masked = [0.5, 1, 2, 4, 8], [], []
groups = secrets(500_000)
for noise in noises:
    first = t(*(power(group, noise) for group in groups))
    shared = [[power(share, noise) for share in split(group, rng)] for group in groups]
    second = t(*(centred_product(*samples) for samples in shared))
    plain.append(1_000_000 * (4.5 / first) ** 2)
    masked.append(1_000_000 * (4.5 / second) ** 2)
axes = lab.axes("What noise costs an attacker", "Noise, in bits", "Traces", simulated=True)
axes.loglog(noises, masked, "o-", label="two shares, second order")
axes.loglog(noises, plain, "s--", label="no masking, first order")
axes.set_xticks(noises, noises)
axes.minorticks_off()
axes.legend()
axes.figure

# %% [markdown]
# ## When shares meet
#
# A *bus* is a set of wires that carries a word across the chip, and a *latch* holds a word between
# two steps of an instruction. These, and registers, draw power for the bits that change. The number
# of those is the *Hamming distance* between the old value and the new one.
#
# ### Exercise 4
#
# Model a bus that starts at 0, and carries some values one after another.


# %%
def flips(values):
    """`values` is steps by traces. Returns how many bits change at each step, in that shape."""
    # BEGIN SOLUTION
    before = np.vstack([np.zeros_like(values[:1]), values[:-1]])
    return WEIGHT[before ^ values]
    # END SOLUTION


# %%
lab.check("flips", flips)

# %%
PROGRAMS = {
    "share 0, share 1, zero": lambda s0, s1: [s0, s1, 0 * s0],
    "share 0, zero, share 1": lambda s0, s1: [s0, 0 * s0, s1],
}
rows = []
for name, program in PROGRAMS.items():
    carried = [np.array(program(*np.asarray(split(group, rng)))) for group in (zeros, randoms)]
    both = [np.transpose(flips(values)) for values in carried]
    rows.append([name, *t(*(group + rng.normal(0, 0.5, group.shape) for group in both))])
names = ["the bus carries", "t at step 1", "at step 2", "at step 3"]
lab.table("First-order tests on a toy bus", names, rows, simulated=True)

# %% [markdown]
# Both programs are correctly masked in theory, and a compiler is allowed to turn one into the
# other.
#
# ## A masked GHASH
#
# `gcm-masked` keeps H as two shares, and multiplies as you did in exercise 2, with GHASH's product
# instead of AND. It clears the registers, latches and buses between shares.
#
# The covariance of two shares' weights is 0 for a secret with half its bits set, and grows on
# either side. So, as a test lab may, we choose a fixed key whose H has unusually few bits set.

# %%
keys = [rng.bytes(16) for _ in range(2000)]
key = min(keys, key=lambda key: int.from_bytes(ciphers.hash_key(key)).bit_count())
print("H has", int.from_bytes(ciphers.hash_key(key)).bit_count(), "of its 128 bits set.")

options = {"region": "mac", "inputs": "fixed-vs-random-key", "key": key, "length": 0}
experiment = lab.experiment("gcm-masked", **options)
listing = capture.listing(experiment)
width = min(listing.cycles, 5000)  # A whole block on the XMEGA would overflow a scope's memory.
traces = lab.record(experiment, "masked", 3000, samples=width)
first_order = analysis.tvla(traces, window=(0, width))
first_order

# %% [markdown]
# The simulator gives a pass, except for a false alarm in one run of 200. A real chip may not: it
# can have places for shares to meet that our model lacks. If yours leaks, zoom in on the peak here,
# to find its instruction.

# %%
evaluate.view(traces, tvla=first_order)

# %% [markdown]
# A pass means something only if the same test can fail. Here is the same firmware with a broken
# random generator, which gives the same masks every time.

# %%
broken = lab.record(lab.experiment("gcm-masked", masks=False, **options), "off", 200, samples=width)
analysis.tvla(broken, window=(0, width))

# %% [markdown]
# Now second order, with the masks on. Each block starts by adding a fresh mask to one share of H,
# and then to the other, which *refreshes* them. The listing says when.

# %%
start = next(step.start for step in listing if step.function == "add")
stop = next(step.start for step in listing if step.function == "add_bytes")
samples, group = traces.samples[:, start:stop].astype(float), traces.columns["group"][:]
print(f"H's shares are refreshed in cycles {start} to {stop}.")

# %% [markdown]
# ### Exercise 5
#
# You do not know which two samples belong together, so test every pair. Centre each group's
# samples, to give `x`. Then `x.T @ x / len(x)` is the mean of every pair's product at once. The
# same on `x**2` gives the mean of its square, and so its variance.


# %%
def pair_t(first, second):
    """Each group is traces by samples. Returns Welch's t for each pair, samples by samples."""
    # BEGIN SOLUTION
    means, variance = [], 0
    for group in (first, second):
        x = group - group.mean(axis=0)
        means.append(x.T @ x / len(x))
        variance = variance + ((x**2).T @ x**2 / len(x) - means[-1] ** 2) / (len(x) - 1)
    return (means[0] - means[1]) / np.sqrt(variance)
    # END SOLUTION


# %%
lab.check("pair_t", pair_t)

# %%
pairs = np.abs(pair_t(samples[group == 0], samples[group == 1]))
one, other = sorted(np.unravel_index(pairs.argmax(), pairs.shape))
axes = lab.axes("Pairs with |t| over 4", "Clock cycle", "The other clock cycle")
x, y = np.nonzero(pairs > 4)
dots = axes.scatter(start + x, start + y, 20, pairs[x, y], cmap="viridis_r")
axes.plot([start, stop], [start, stop], ":", color="grey")
axes.plot(start + one, start + other, "o", color="black", markersize=14, fillstyle="none")
axes.figure.colorbar(dots, label="Second-order |t|")
axes.figure.set_size_inches(7, 5.5)
axes.figure

# %%
print(f"The largest |t| is {pairs.max():.1f}, for the circled pair:")
for cycle in (start + one, start + other):
    for step in listing.during(cycle, cycle + 1):
        print(f"  cycle {cycle}: {step.text}, in {step.function} at {step.address:#x}")

# %% [markdown]
# An instruction's current lasts into the next cycles, so the one that handled the share may be just
# before the one named.
#
# The kit's test does the same for pairs up to a given distance apart, and raises its threshold to
# allow for the number of pairs.

# %%
analysis.tvla(traces, window=(start, stop), pairs=stop - start)

# %% [markdown]
# ## Questions
#
# 1. Adding the toy's two samples did not show the secret, but multiplying them did. Why?
#
#    > The mean of a sum is the sum of the means, and each is 4 whatever the secret. The mean of the
#    > centred product is $(4 - w) / 2$ for a secret of weight $w$: 2 for the secret 0, and on
#    > average 0 for random ones.
#
# 2. Read the slopes of the noise plot at its right-hand end. How much does masking help with no
#    noise?
#
#    > Twice the noise costs nearly 4 times the traces without masking, and nearly 16 times with
#    > it, since the product holds the noise of both samples. With little noise, masking costs the
#    > attacker only about twenty times the traces. It multiplies noise, and cannot replace it.
#
# 3. Why does one order of the bus's values leak at first order?
#
#    > Share 1 follows share 0, so the bits that flip are their XOR, which is the secret. The chip
#    > has combined the shares. A zero between them makes each step depend on one share alone.
#
# 4. The broken generator leaked at once. Would any test of the ciphertexts or tags notice it?
#
#    > No. The masks cancel, whatever they are, so every answer is correct. The generator needs
#    > tests of its own.
#
# 5. The strongest pairs lie in clusters, along a line beside the diagonal. What is the distance
#    between the two lines, and why are there clusters?
#
#    > The time from one call of `add` to the next. The same instructions handle the same word of
#    > share 0 in the first call, and of share 1 in the second. A word shows for several cycles, as
#    > it is loaded, XORed and stored, and each of those pairs with each in the other call.
#
# 6. What would three shares gain, and what would they cost?
#
#    > Any two samples would then be independent of the secret. An attacker must find and combine
#    > three, and the traces grow as the sixth power of the noise. A multiplication takes nine
#    > products instead of four, and three fresh masks instead of one.
#
# 7. Is the key of `gcm-masked` now safe from lab 5's attacks?
#
#    > No. Only GHASH is masked. CPA on its AES still gives the key, and the key gives H.
