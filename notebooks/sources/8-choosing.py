# %% [markdown]
# # Lab 8: Choosing an AEAD
#
# "Which cipher is fastest?" has no answer until you name the core, the message and the memory, and
# say what must not leak. Today you are the engineer who must choose for four products. An *AEAD*
# (authenticated encryption with associated data) encrypts a message and gives it a tag, as AES-GCM
# does.
#
# **Goals.** In about 75 minutes you will:
#
# - count the cycles and memory of four AEADs on 8-, 16- and 32-bit cores;
# - find the message length at which the winner changes;
# - choose under limits on memory and leakage, and say what AES in hardware gains.
#
# **Prerequisites.** Labs 1, 4 and 5.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import numpy as np

from leaklab import LeaklabError, analysis, course, evaluate

lab = course.Lab(8, TARGET)
lab

# %% [markdown]
# ## Cycles
#
# `benchmark` counts the cycles to *seal* a message, that is, to encrypt it and compute its tag.
# That includes preparing the key, and 16 bytes of associated data. We compare GCM with three other
# AEADs: ChaCha20-Poly1305, Ascon and ACORN.
#
# The cores are the 8-bit AVR (the XMEGA's), the 16-bit MSP430 and the 32-bit Cortex-M3. All three
# are simulated, whatever your target. A core is left out if you have neither its compiler nor the
# kit's ready-built firmware.

# %%
AEADS = ["gcm-ctp", "chacha20-poly1305", "ascon-aead128", "acorn128"]
CORES = {"AVR": "cwlite-xmega", "MSP430": "cw308-msp430", "Cortex-M3": "cw308-stm32f1"}
LENGTHS = [16, 64, 256, 1024]

rows = {}
for core, board in CORES.items():
    variants = [*AEADS, "chacha20-poly1305-umull"] if core == "Cortex-M3" else AEADS
    try:
        rows[core] = evaluate.benchmark(variants, board, lengths=LENGTHS, runs=2).rows
    except LeaklabError as error:
        print(f"The {core} is left out. {error}")


def cycles(core, variant):
    return np.array([row["seal_cycles"] for row in rows[core] if row["variant"] == variant])


lab.table(
    "Cycles for each byte, by the message's length",
    ["core", "variant", *LENGTHS],
    [[core, name, *cycles(core, name) / LENGTHS] for name in AEADS for core in rows],
    simulated=True,
)

# %% [markdown]
# Papers usually quote the last column, but a sensor's messages are closer to the first.
#
# ### Exercise 1
#
# Two numbers describe each row: cycles = set-up + rate $\times$ length. Fit that line by least
# squares. `np.polyfit` can do it.


# %%
def cost(lengths, cycles):
    """Returns the pair (set-up in cycles, rate in cycles a byte)."""
    # BEGIN SOLUTION
    rate, setup = np.polyfit(lengths, cycles, 1)
    return setup, rate
    # END SOLUTION


# %%
lab.check("cost", cost)

# %%
core = next(iter(rows))  # Try the others too.
axes = lab.axes(f"Sealing on the {core}", "Bytes of message", "Cycles a byte", simulated=True)
smooth = np.geomspace(16, 4096)
for name, marker in zip(AEADS, "os^D", strict=True):
    setup, rate = cost(LENGTHS, cycles(core, name))
    (points,) = axes.loglog(LENGTHS, cycles(core, name) / LENGTHS, marker, label=name)
    axes.plot(smooth, setup / smooth + rate, color=points.get_color())
axes.set_xticks([*LENGTHS, 4096], [*LENGTHS, 4096])
axes.yaxis.set_major_formatter("{x:,.0f}")
axes.yaxis.set_minor_formatter(lambda value, _: f"{value:,.0f}" * (f"{value:.0f}"[0] in "25"))
axes.legend(title="Points are counts, and lines your fit")
axes.figure

# %% [markdown]
# ### Exercise 2
#
# Where do two of those lines cross?


# %%
def break_even(first, second):
    """From two pairs (set-up, rate), returns the length at which they cost the same.

    Returns `np.inf` if there is no such length above 0.
    """
    # BEGIN SOLUTION
    extra_setup, saving = second[0] - first[0], first[1] - second[1]
    return extra_setup / saving if extra_setup * saving > 0 else np.inf
    # END SOLUTION


# %%
lab.check("break_even", break_even)

# %%
table = []
for core in rows:
    costs = {name: cost(LENGTHS, cycles(core, name)) for name in AEADS}
    for name in AEADS:
        length = break_even(costs["gcm-ctp"], costs[name])
        table.append([core, name, *costs[name], "" if length == np.inf else round(length)])
names = ["core", "variant", "set-up", "rate", "equal to GCM at"]
lab.table("Your model, in cycles and bytes", names, table, simulated=True)

# %% [markdown]
# ## Memory and leakage
#
# A chip with twice the memory costs more, so two sizes matter too: *ROM* holds the code and its
# tables, and *RAM* the variables.
#
# So do the verdicts of `check`, which follows each secret bit through the code. It gives one for
# each *channel*, or way to leak. `timing` asks whether a secret decides the cycle count, and `flow`
# whether it decides which instructions run. Both matter on every chip. `address` asks whether it
# decides which memory is used. That matters on a chip with a *data cache*, where recently used
# memory is faster.

# %%
candidates = {core: [] for core in rows}
for core in rows:
    for name in dict.fromkeys(row["variant"] for row in rows[core]):
        own = [row for row in rows[core] if row["variant"] == name]
        verdicts = evaluate.check(evaluate.Subject(name, board=CORES[core])).channels
        sizes = {"rom": own[0]["rom"], "ram": own[0]["ram"]}
        by_length = {row["length"]: row["seal_cycles"] for row in own}
        candidates[core].append({"name": name, "cycles": by_length, **sizes, **verdicts})

keys = ["name", "rom", "ram", "timing", "flow", "address"]
table = [[core, *(one[key] for key in keys)] for core in rows for one in candidates[core]]
lab.table("Bytes of memory, and verdicts", ["core", *keys], table, simulated=True)

# %% [markdown]
# ### Exercise 3
#
# One candidate *beats* another if it is no worse in any cost, and better in at least one. Nobody
# should choose a beaten one. Find the rest, which are called the *Pareto front*.


# %%
def unbeaten(costs):
    """`costs` has a tuple for each name, in which less is better. Returns a list of names."""

    # BEGIN SOLUTION
    def beats(first, second):
        return first != second and all(a <= b for a, b in zip(first, second, strict=True))

    return [name for name in costs if not any(beats(c, costs[name]) for c in costs.values())]
    # END SOLUTION


# %%
lab.check("unbeaten", unbeaten)

# %%
table = []
for core in rows:
    for length in (16, 1024):
        costs = {c["name"]: (c["cycles"][length], c["rom"], c["ram"]) for c in candidates[core]}
        table.append([core, length, ", ".join(unbeaten(costs))])
lab.table("Unbeaten in cycles, ROM and RAM", ["core", "bytes", "variants"], table, simulated=True)

# %% [markdown]
# ### Exercise 4
#
# That leaves several, so the product must decide. Choose the fastest candidate that fits its memory
# and passes on every channel that it names. A candidate is a dict like this one.

# %%
candidates["Cortex-M3"][0]


# %%
def choose(candidates, length, rom, ram, channels):
    """Returns a name, or "nothing" if no candidate is suitable."""
    # BEGIN SOLUTION
    suited = [
        one
        for one in candidates
        if one["rom"] <= rom and one["ram"] <= ram and all(one[c] == "pass" for c in channels)
    ]
    return min(suited, key=lambda one: one["cycles"][length])["name"] if suited else "nothing"
    # END SOLUTION


# %%
lab.check("choose", choose)

# %%
PRODUCTS = [
    ("door lock", "AVR", 16, 8192, 512),
    ("data logger", "AVR", 1024, 3072, 256),
    ("soil sensor", "MSP430", 16, 4096, 256),
    ("camera", "Cortex-M3", 1024, 16384, 1024),
]
demands = [[], ["timing", "flow"], ["timing", "flow", "address"]]
lab.table(
    "Your choices",
    ["product", "core", "bytes", "ROM", "RAM", "fastest", "constant-time", "with a cache"],
    [
        [product, core, *limits, *(choose(candidates[core], *limits, d) for d in demands)]
        for product, core, *limits in PRODUCTS
        if core in candidates
    ],
    simulated=True,
)

# %% [markdown]
# None of that was about power. Run lab 4's test on the start of each cipher, on your own target.

# %%
table = []
for name in AEADS:
    experiment = lab.experiment(name, region="cipher", inputs="fixed-vs-random-key")
    traces = lab.record(experiment, name, 200, samples=500)
    power = analysis.tvla(traces, window=(0, 500)).power
    table.append([name, power.verdict, power.max_t])
lab.table(f"Power TVLA on {lab.board}, 200 traces", ["variant", "verdict", "largest |t|"], table)

# %% [markdown]
# ## Hardware against software AES
#
# The CC2538 is a Cortex-M3 with an AES *engine*, a circuit that does only AES, beside the core.
# `aes-hw` uses that where there is one, and fast tables elsewhere. The engine's timing and leakage
# in the simulator are assumptions: they were not measured on a chip.

# %%
WAYS = {
    "a byte at a time": ("aes-sbox", "cw308-stm32f1"),
    "by tables": ("aes-hw", "cw308-stm32f1"),
    "on the engine": ("aes-hw", "cw308-cc2538"),
}
aes = {way: evaluate.benchmark(*where, runs=2).rows[0] for way, where in WAYS.items()}
table = [[way, row["seal_cycles"], row["rom"], row["ram"]] for way, row in aes.items()]
lab.table("One AES block on a Cortex-M3", ["way", "cycles", "ROM", "RAM"], table, simulated=True)

# %% [markdown]
# Would that engine make GCM the winner? A *profile* says how many cycles each function takes.

# %%
gcm = evaluate.benchmark("gcm-ctp", "cw308-stm32f1", lengths=[1024], runs=1, profile=True).rows[0]
profile = {one["function"]: one["cycles"] for one in gcm["profile"]["functions"]}
top = sorted(profile, key=profile.get)[-6:]
axes = lab.axes("gcm-ctp sealing 1,024 bytes on the M3", "Cycles", "Function", simulated=True)
axes.barh(top, [profile[function] for function in top])
axes.figure

# %% [markdown]
# ### Exercise 5
#
# Apply Amdahl's law: only the part that you speed up gets faster.


# %%
def cycles_with_engine(profile, factor):
    """Returns the total if each function named "aes_..." ran `factor` times as fast."""
    # BEGIN SOLUTION
    return sum(n / factor if name.startswith("aes_") else n for name, n in profile.items())
    # END SOLUTION


# %%
lab.check("cycles_with_engine", cycles_with_engine)

# %%
factor = aes["by tables"]["seal_cycles"] / aes["on the engine"]["seal_cycles"]
table = [
    ["gcm-ctp in software", gcm["seal_cycles"]],
    [f"with AES {factor:.1f} times as fast", cycles_with_engine(profile, factor)],
    ["with AES in no time at all", cycles_with_engine(profile, np.inf)],
    ["chacha20-poly1305 in software", int(cycles("Cortex-M3", "chacha20-poly1305")[-1])],
]
lab.table("Sealing 1,024 bytes on the M3", ["way", "cycles"], table, simulated=True)

# %% [markdown]
# Is the engine at least safe? It has no branches and no tables, and changes its whole state at once
# in each round. Here is CPA on the bits that its last round flips.

# %%
engine = lab.experiment("aes-hw", board="cw308-cc2538")
analysis.cpa(lab.record(engine, "engine", 10_000, scope=None), "aes-last-round")

# %% [markdown]
# ## Questions
#
# 1. ACORN has the best rate on the AVR. When is it the wrong choice there?
#
#    > For short messages. Its set-up is by far the longest, so at 16 bytes it is the slowest of
#    > the four, and it becomes as fast as GCM only at about 250 bytes.
#
# 2. Is the fastest at 16 bytes the same on all three cores? Why might that be?
#
#    > No. GCM is fastest on the AVR, is about equal to ChaCha20-Poly1305 on the MSP430, and is
#    > much slower than it and Ascon on the M3. AES works on bytes. ChaCha20 and Ascon rotate 32-
#    > and 64-bit words, which is nearly free on an ARM and takes many instructions on an AVR.
#
# 3. On the AVR, your line for ChaCha20-Poly1305 misses its count at 16 bytes. Why?
#
#    > ChaCha20 makes 64 bytes of keystream at a time, so 16 bytes cost as much of it as 64. The
#    > true cost rises in steps. Use a model to find where to look, and then count at your length.
#
# 4. Which products' choices changed when leaks mattered, and at what price?
#
#    > The camera's: the fastest Poly1305 uses the M3's long multiply, whose time varies, and the
#    > safe one costs about 3% more. With a cache, the door lock cannot use GCM, since its AES
#    > reads a table at secret addresses. That costs about a sixth more cycles.
#
# 5. All four leak on power. Is the one with the smallest $|t|$ the safest?
#
#    > That does not follow. $t$ measures the evidence for a difference, at the samples that we
#    > happened to record. It does not measure the work of an attack. If an attacker has the
#    > device, plan for the cost of masking, as in lab 6, whichever you choose.
#
# 6. Why does an AES engine do so little for GCM here?
#
#    > Two thirds of GCM's time is GHASH. Even if AES took no time, GCM takes over twice as long as
#    > ChaCha20-Poly1305. An engine helps where it does the hash too, or in an AEAD that needs only
#    > AES, such as AES-CCM.
#
# 7. CPA took tens of traces on software AES in lab 5, and takes thousands on the engine. Why?
#    Is that a defence?
#
#    > All 16 bytes change in one cycle, so for each guess the other 15 are noise. It is no
#    > defence: a board records that many traces in minutes. The count itself comes from our model,
#    > which was fitted to another chip, and says nothing about a real CC2538.
