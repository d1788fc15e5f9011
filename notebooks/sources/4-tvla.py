# %% [markdown]
# # Lab 4: TVLA
#
# An attack that fails shows only that one attack failed. *Test vector leakage assessment* (TVLA)
# asks a broader question: is there any difference at all between traces with one fixed key and
# traces with random keys?
#
# **Goals.** In about 75 minutes you will:
#
# - build Welch's t-test, and use it to find where a key leaks;
# - predict its *false alarms*, when it reports a leak that is not there;
# - choose its *threshold*, the value above which it reports a leak;
# - say what a pass means, by getting one from a device that leaks.
#
# **Prerequisites.** Labs 1 and 2. Means, variances and the normal distribution.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np
from scipy.stats import norm

from leaklab import analysis, capture, course, evaluate
from leaklab.simulator import FrontEnd, load_model

lab = course.Lab(4, TARGET)
lab

# %% [markdown]
# ## Fixed against random
#
# We test the constant-time multiplication of lab 2. Group 0 always has the same key, and group 1 a
# fresh one each time. Everything else is fixed, and the two groups are recorded in random order.
#
# The plot shows the scope's raw whole numbers, or *codes*. They come from its *ADC*, the
# analogue-to-digital converter.

# %%
experiment = lab.experiment("gcm-ctp", region="mac", inputs="fixed-vs-random-key")
traces = lab.record(experiment, "ctp", 2000)
cycles = int(traces.columns["cycles"][0])
samples = traces.samples[:, :cycles].astype(float)
groups = traces.columns["group"][:]
fixed, varied = samples[groups == 0], samples[groups == 1]

axes = lab.axes("The two groups' mean traces", "Clock cycle", "Power (ADC codes)")
middle = range(cycles // 2, cycles // 2 + 150)
axes.plot(middle, fixed.mean(axis=0)[middle], label="fixed key")
axes.plot(middle, varied.mean(axis=0)[middle], "--", label="random keys")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# The means differ, but so would those of any two groups, by chance. Welch's $t$ is the difference
# in units of its *standard error*, the size that chance alone would give it:
#
# $$t = \frac{m_0 - m_1}{\sqrt{s_0^2 / n_0 + s_1^2 / n_1}}$$
#
# Here $m$ is a group's mean, $s^2$ its sample variance (`ddof=1`) and $n$ its size. If the groups
# are alike and large, $t$ is a *standard normal* variable: normal, with mean 0 and standard
# deviation 1.
#
# ### Exercise 1
#
# Compute $t$ at every sample, with no loop.


# %%
def welch_t(first, second):
    """Each group has a row for each trace, and they may differ in size."""
    # BEGIN SOLUTION
    variance = first.var(axis=0, ddof=1) / len(first) + second.var(axis=0, ddof=1) / len(second)
    return (first.mean(axis=0) - second.mean(axis=0)) / np.sqrt(variance)
    # END SOLUTION


# %%
lab.check("welch_t", welch_t)

# %%
t = np.asarray(welch_t(fixed, varied))
axes = lab.axes("Your t-test, with the usual threshold of 4.5", "Clock cycle", "Welch's t")
axes.plot(t, linewidth=0.6)
axes.hlines([-4.5, 4.5], 0, cycles, color="black", linestyle="--", linewidth=1)
axes.figure

# %% [markdown]
# Here is the instruction at your highest peak, and then the kit's own test. It tests the time and
# the power separately, and gives each a *verdict*: pass, leak or inconclusive. Does its largest
# $|t|$ agree with yours?

# %%
peak = int(np.abs(t).argmax())
print(f"The largest |t| is {abs(t[peak]):.1f}, at cycle {peak}.")
capture.listing(experiment).during(peak - 2, peak + 3)

# %%
tested = analysis.tvla(traces)
tested

# %% [markdown]
# Zoom in on other peaks, or choose one from the list of leaks. Which instructions are behind them?

# %%
evaluate.view(traces, tvla=tested)

# %% [markdown]
# ## False alarms
#
# A test that always said "leak" would be useless. Split the *random* group in two: the halves have
# the same distribution, so any peak is due to chance.

# %%
axes = lab.axes("Two groups that are alike", "Clock cycle", "Welch's t")
axes.plot(welch_t(varied[::2], varied[1::2]), linewidth=0.6)
axes.hlines([-4.5, 4.5], 0, cycles, color="black", linestyle="--", linewidth=1)
axes.figure

# %% [markdown]
# One normal variable is outside $\pm 3$ only 0.27% of the time, but each sample is another
# opportunity.
#
# ### Exercise 2
#
# How likely is it that at least one of many independent samples crosses a threshold, on either
# side? `norm.sf(x)` is the probability that a standard normal variable is over `x`.


# %%
def false_alarm_rate(threshold, sample_count):
    # BEGIN SOLUTION
    return 1 - (1 - 2 * norm.sf(threshold)) ** sample_count
    # END SOLUTION


# %%
lab.check("false_alarm_rate", false_alarm_rate)

# %% [markdown]
# Test your formula: split the random group 200 different ways, and note each split's largest $|t|$
# over 200 samples. Where neighbouring samples rise and fall together, they count as fewer
# independent samples, and the formula is too high.

# %%
rng, piece = np.random.default_rng(0), varied[:, :200]
splits = (np.split(rng.permutation(piece), 2) for _ in range(200))
peaks = np.array([np.abs(welch_t(*halves)).max() for halves in splits])
levels = np.linspace(2, 5, 31)
axes = lab.axes("False alarms over 200 samples", "Threshold", "Fraction of tests that say leak")
axes.plot(levels, [false_alarm_rate(level, 200) for level in levels], label="your formula")
axes.plot(levels, [np.mean(peaks > level) for level in levels], "o", label="200 splits")
axes.legend()
axes.figure

# %% [markdown]
# ### Exercise 3
#
# So the threshold must rise with the length of the trace. Bonferroni's rule divides the allowed
# `rate` of false alarms equally among the samples, and each sample's part between its two *tails*:
# $t$ too high, and $t$ too low. `norm.isf` is the inverse of `norm.sf`.


# %%
def threshold(sample_count, rate):
    # BEGIN SOLUTION
    return norm.isf(rate / sample_count / 2)
    # END SOLUTION


# %%
lab.check("threshold", threshold)

# %%
print("  samples   false alarms at 4.5   threshold for 0.5%")
for count in (100, 1_000, 24_400, 1_000_000):
    print(f"{count:9,} {false_alarm_rate(4.5, count):21.1%} {threshold(count, 0.005):20.2f}")

# %% [markdown]
# ## What a pass means
#
# A real difference makes $t$ grow as the square root of the number of traces. Without a real
# difference, $t$ does not grow. With very few traces the variances are poorly known, and both
# curves are too high.

# %%
counts = [10, 20, 50, 100, 200, 500, 1000]
axes = lab.axes("Evidence against the trace count", "Traces in each group", "Largest |t|")
leaking = [np.abs(welch_t(fixed[:n], varied[:n])).max() for n in counts]
alike = [np.abs(welch_t(varied[:n], varied[-n:])).max() for n in counts[:-1]]
axes.loglog(counts, leaking, "o-", label="fixed against random")
axes.loglog(counts[:-1], alike, "s--", label="random against random")
axes.set_xticks(counts, counts)
axes.set_yticks([2, 4.5, 10, 20, 50, 100], [2, 4.5, 10, 20, 50, 100])
axes.minorticks_off()
axes.legend()
axes.figure

# %% [markdown]
# ### Exercise 4
#
# Two groups of equal size differ by `effect` standard deviations. How many traces, both groups
# together, bring the expected $t$ up to a threshold? Solve the formula for $t$.


# %%
def traces_needed(effect, threshold):
    # BEGIN SOLUTION
    return 4 * (threshold / effect) ** 2
    # END SOLUTION


# %%
lab.check("traces_needed", traces_needed)

# %% [markdown]
# Now act as a careless test lab. The firmware is the same, but the probe is poor. This part is
# always a simulated ARM, so that we can choose the noise: 16 times the largest difference that the
# key makes in the first 300 cycles. First measure that difference, and the usual noise, which is
# all that varies in the fixed group. Then raise the noise, and lower the *gain*, the scope's
# amplification, to keep the trace inside the ADC's range.

# %%
on_arm = lab.experiment("gcm-ctp", board="cwlite-arm", region="mac", inputs="fixed-vs-random-key")


def first_cycles(name, count, times_the_noise, gain):
    model = load_model("stm32f303", noise=0.8 * times_the_noise)  # 0.8 is the usual level
    settings = {"power": model, "front_end": FrontEnd(gain=gain)}
    return lab.record(on_arm, name, count, scope=None, samples=300, **settings)


good = first_cycles("good", 400, times_the_noise=1, gain=1)
values, labels = good.scaled(slice(None)), good.columns["group"][:]
signal = abs(values[labels == 0].mean(axis=0) - values[labels == 1].mean(axis=0)).max()
noise = values[labels == 0].std(axis=0).mean()
poor_probe = {"times_the_noise": 16 * signal / noise, "gain": 0.1}
print(f"With a good probe, the largest effect is {signal / noise:.1f} standard deviations.")
print(f"An effect of 1/16 needs about {traces_needed(1 / 16, 4.5):,.0f} traces. We take 2,000.")
analysis.tvla(first_cycles("poor", 2000, **poor_probe), window=(0, 300))

# %% [markdown]
# You most likely got a pass, though sometimes one sample crosses the threshold by chance. Read the
# reason beside the verdict, and then try again with more traces.

# %%
analysis.tvla(first_cycles("patient", 50_000, **poor_probe), window=(0, 300))

# %% [markdown]
# ## Questions
#
# 1. `gcm-ctp` passes on timing and leaks on power. Is that a contradiction?
#
#    > No. The same instructions run for every key, but on different values, and the power depends
#    > on the values.
#
# 2. Why not record all of group 0 in the morning and all of group 1 in the afternoon?
#
#    > Temperature and supply drift, and the test cannot tell that from the key. In random order,
#    > drift affects both groups equally.
#
# 3. A report says only "passed TVLA". What else must it say?
#
#    > The number of traces, the threshold and the statistic (here the mean); which input was fixed
#    > against random; which part of the code was recorded; and that the same equipment finds a
#    > known leak. A pass only bounds the size of a difference in what was tested.
#
# 4. One sample of 24,400 has $t = 4.7$. How do you find out whether it is real?
#
#    > Chance does that in about 6% of tests. Record a fresh set: a real leak comes back at the same
#    > sample with the same sign, and grows with more traces.
#
# 5. Could a sample depend on the key, and yet have $t$ near 0 however many traces you take?
#
#    > Yes, if the fixed key's value there has exactly the average weight, so try several fixed
#    > keys. Also if only the variance differs, which is lab 6.
#
# 6. Does "leak" mean that the key can be recovered?
#
#    > Not by itself. Copying out a ciphertext also fails this test, and a ciphertext is public.
#    > You need an attack, or a look at the instruction, to know whether a peak matters.
