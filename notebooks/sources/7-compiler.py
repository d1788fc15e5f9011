# %% [markdown]
# # Lab 7: The compiler and the core
#
# C says what a function returns, but not how long it takes. The *compiler* turns C into
# instructions, and a *build* is what one compiler makes, with one set of options, for one core.
# "Constant time" is a property of a build, so the same source can be safe in one build and leak in
# the next.
#
# **Goals.** In about 90 minutes you will:
#
# - see one source pass in one build and leak in another, and explain why from the instructions;
# - fix four leaky functions until they pass on every build;
# - edit firmware, and see its trace change.
#
# **Prerequisites.** Labs 1 to 3, and a little C. **This lab needs a compiler:** `make` and
# `arm-none-eabi-gcc`, which `!leaklab doctor` in a cell looks for. One cell also uses another
# compiler, clang, if you have it. A board that is not an ARM needs its own compiler too.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
import shutil

from leaklab import course, evaluate

lab = course.Lab(7, TARGET)

# Every C file of this lab includes this header.
toy_h = lab.write(
    "toy.h",
    r"""
#include <stdint.h>

#define Q 3329u

uint32_t reduce(uint32_t a);
uint32_t multiply(uint32_t key, uint32_t x);

/* Returns x. The compiler must assume that the empty assembly could have changed it. */
static inline uint32_t hide(uint32_t x)
{
    __asm__("" : "+r"(x));
    return x;
}
""",
)
lab

# %% [markdown]
# ## One source, different verdicts
#
# ML-KEM is a standard way to agree on a key, designed to resist quantum computers. It computes with
# secret numbers modulo $Q = 3329$. We build a few pieces of that arithmetic.
#
# Each cell that calls `lab.write` saves one file in `traces/lab7`. To change the C, edit the cell
# and run it again, or edit the file. A version that a cell replaces is kept in
# `traces/lab7/earlier`. Errors name lines by the cell's numbers, which View > Show Line Numbers
# shows.

# %%
leaky_reduce_c = lab.write(
    "leaky_reduce.c",
    r"""
#include "toy.h"

/* a mod Q, for a under 2Q. */
uint32_t reduce(uint32_t a)
{
    if (a >= Q) {
        a -= Q;
    }
    return a;
}
""",
)

# %% [markdown]
# The kit's `check`, which is not `lab.check`, compiles a file, runs it on the simulator, and
# follows every secret bit. A `Subject` says what to call, which arguments are secret, and on which
# core. `secret32` is a secret of 32 bits.
# `opt` is the level of the *optimiser*, the part of the compiler that improves the code: `O0` is
# off, `O2` is for speed and `Os` for size.

# %%
one_build = evaluate.Subject(leaky_reduce_c, call="reduce(secret32)", core="cortex-m0", opt="O2")
evaluate.check(one_build)

# %% [markdown]
# ### Exercise 1
#
# That was one build. Now try many builds. A `Subject` also takes the compiler as `cc`, and a
# result has a `verdict`: "pass", "leak" or "inconclusive".


# %%
def verdicts(file, call, cc, cores, opts):
    """Returns a dict from each pair (core, opt) to its verdict."""
    # BEGIN SOLUTION
    found = {}
    for core in cores:
        for opt in opts:
            subject = evaluate.Subject(file, call=call, cc=cc, core=core, opt=opt)
            found[core, opt] = evaluate.check(subject).verdict
    return found
    # END SOLUTION


# %%
lab.check("verdicts", verdicts)

# %%
CORES, OPTS = ["cortex-m0", "cortex-m3", "cortex-m4"], ["O0", "O2", "Os"]


def show(file, call, cc="gcc", cores=CORES):
    found = verdicts(file, call, cc, cores, OPTS)
    rows = [[core, *(found[core, opt] for opt in OPTS)] for core in cores]
    return lab.table(f"{file.name}, built by {cc}", ["core", *OPTS], rows, simulated=True)


show(leaky_reduce_c, "reduce(secret32)")

# %% [markdown]
# The Cortex-M3 and M4 are larger ARM cores. They can make up to four instructions conditional, in
# an *IT block* (if-then), where a skipped one still takes its cycle. An optimiser may use that for
# a short `if`. The M0 has no IT blocks.
#
# Real ciphers do the same. `gcm-ctp-c` writes GHASH's multiply with `if`. Poly1305 computes the
# tags of the cipher ChaCha20-Poly1305. It has no `if` at all, so read below what `check` says about
# it.

# %%
results = [
    evaluate.check(evaluate.Subject(variant, board=board))
    for variant, board in [
        ("gcm-ctp-c", "cwlite-arm"),
        ("gcm-ctp-c", "cwnano"),
        ("chacha20-poly1305-umull", "cwlite-arm"),
        ("chacha20-poly1305-umull", "cw308-stm32f1"),
    ]
]
rows = [[one.name, one.core, one.verdict] for one in results]
lab.table("Two of the kit's ciphers, at -O2", ["variant", "core", "verdict"], rows, simulated=True)

# %%
for finding in results[-1].failing()[:1]:
    print(finding.place, finding.source, finding.instruction, finding.problem, sep="\n")

# %% [markdown]
# ## Seeing it in a trace
#
# Here is a toy cipher, and a very bad one: it multiplies a number by a 16-bit key, modulo Q, by
# doubling and adding. A folder with these files is all that the kit needs to build and run it. It
# compares every answer with `reference.py`.

# %%
leaky_multiply_c = lab.write(
    "leaky_multiply.c",
    r"""
#include "toy.h"

uint32_t multiply(uint32_t key, uint32_t x)
{
    uint32_t sum = 0;
    for (int i = 0; i < 16; i++, key <<= 1) {
        sum = reduce(2 * sum);
        if (key >> 15 & 1) {
            sum = reduce(sum + x);
        }
    }
    return sum;
}
""",
)

# %%
cipher_toml = lab.write(
    "cipher.toml", 'key_bytes = 2\nblock_bytes = 4\nregions = ["all", "cipher"]'
)
cipher_c = lab.write(
    "cipher.c",
    r"""
#include "bytes.h"
#include "cipher.h"
#include "region.h"
#include "toy.h"

void cipher_seal(const struct message *message)
{
    uint32_t key = load16_le(message->key), x = load32_le(message->text) & 2047;
    region_begin(REGION_CIPHER);
    x = multiply(key, x);
    region_end(REGION_CIPHER);
    store32_le(message->text, x);
}
""",
)
reference_py = lab.write(
    "reference.py",
    """
def seal(key, nonce, plaintext, aad):
    x = int.from_bytes(plaintext, "little") & 2047
    return (int.from_bytes(key, "little") * x % 3329).to_bytes(4, "little")
""",
)


def two_keys(name, *files):
    """Builds the cipher with copies of these files, and draws a trace under each of two keys."""
    folder = lab.folder / ".builds" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file in (toy_h, cipher_toml, cipher_c, reference_py, *files):
        shutil.copy(file, folder)
    keys = [0x00FF, 0xFFF0]
    experiment = lab.experiment(
        folder,
        region="cipher",
        inputs=lambda index, rng: {"key": keys[index % 2].to_bytes(2, "little")},
    )
    traces = lab.record(experiment, name, 20)
    axes = lab.axes(f"The toy cipher, {name}", "Clock cycle", "Power, moved apart")
    step = 1.2 * (traces.scaled(0).max() - traces.scaled(0).min())
    for index, key in enumerate(keys):
        cycles = int(traces.columns["cycles"][index])
        axes.plot(traces.scaled(index)[:cycles] - index * step, linewidth=0.8)
        axes.text(cycles, -index * step, f"  key {key:#06x}\n  {cycles} cycles", va="center")
    axes.set_xlim(0, 1.15 * traces.columns["cycles"][:].max())
    return axes.figure


two_keys("before", leaky_reduce_c, leaky_multiply_c)

# %% [markdown]
# Each trace has 16 iterations. Can you find where the key's bits change from 0 to 1, or back?
#
# ## Fixing it
#
# Replace a branch with a *mask*: a word of all ones or all zeros, made by arithmetic. If `bit` is
# 0 or 1, then `-bit` is a mask, and `x & -bit` is 0 or `x`.
#
# ### Exercise 2
#
# Rewrite `reduce` with no branch. What is the top bit of `a - Q`, when `a` is under `Q`? The check
# builds your file with GCC in all nine ways. Each must give the correct answers, and pass.

# %%
reduce_c = lab.write(
    "reduce.c",
    r"""
#include "toy.h"

/* a mod Q, for a under 2Q. */
uint32_t reduce(uint32_t a)
{
    // BEGIN SOLUTION
    a -= Q;
    return a + (Q & hide(-(a >> 31)));
    // INSTEAD
    // if (a >= Q) {
    //     a -= Q;
    // }
    // return a;
    // END SOLUTION
}
""",
)

# %%
lab.check("reduce", reduce_c)

# %% [markdown]
# An optimiser may see that a mask has only two values, and put the branch back. Clang 14 does that
# to this textbook answer. `hide`, from `toy.h`, hides the value from the optimiser. Try your own
# `reduce` under clang too, with and without `hide` around the mask.

# %%
textbook_c = lab.write(
    "textbook.c",
    r"""
#include "toy.h"

uint32_t textbook(uint32_t a)
{
    a -= Q;
    return a + (Q & -(a >> 31));
}
""",
)
has_clang = shutil.which("clang")
show(textbook_c, "textbook(secret32)", "clang", ["cortex-m0"]) if has_clang else "No clang here."

# %% [markdown]
# ### Exercise 3
#
# Now fix `multiply`, so that it does the same work whatever the key's bits are.

# %%
multiply_c = lab.write(
    "multiply.c",
    r"""
#include "toy.h"

/* key * x mod Q, for a key of 16 bits and x under Q. */
uint32_t multiply(uint32_t key, uint32_t x)
{
    uint32_t sum = 0;
    for (int i = 0; i < 16; i++, key <<= 1) {
        sum = reduce(2 * sum);
        // BEGIN SOLUTION
        sum = reduce(sum + (x & hide(-(key >> 15 & 1))));
        // INSTEAD
        // if (key >> 15 & 1) {
        //     sum = reduce(sum + x);
        // }
        // END SOLUTION
    }
    return sum;
}
""",
)

# %%
lab.check("multiply", multiply_c, reduce_c)

# %%
two_keys("after", reduce_c, multiply_c)

# %% [markdown]
# ## No branch, and still a leak
#
# To decrypt, ML-KEM rounds a secret number to one bit: 1 if it is nearer to Q/2 than to 0 or Q.
# This function has no `if`. Look at its verdicts, and then at the reason for one of them.

# %%
divide_c = lab.write(
    "divide.c",
    r"""
#include "toy.h"

uint32_t divide(uint32_t a)
{
    return (2 * a + Q / 2) / Q & 1;
}
""",
)
show(divide_c, "divide(secret32)")

# %%
evaluate.check(evaluate.Subject(divide_c, call="divide(secret32)", core="cortex-m4", opt="Os"))

# %% [markdown]
# ### Exercise 4
#
# Get the same answers with no division. The answer is 1 for `a` from 833 to 2496.

# %%
to_bit_c = lab.write(
    "to_bit.c",
    r"""
#include "toy.h"

/* For a under Q. */
uint32_t to_bit(uint32_t a)
{
    // BEGIN SOLUTION
    return (hide(832 - a) & hide(a - 2497)) >> 31;
    // INSTEAD
    // return (2 * a + Q / 2) / Q & 1;
    // END SOLUTION
}
""",
)

# %%
lab.check("to_bit", to_bit_c)

# %% [markdown]
# ### Exercise 5
#
# A table look-up takes a fixed time on our boards. But a core may be in a chip with a *data cache*,
# a fast copy of recently used memory, where the time of a load depends on its *address*, its
# position in memory. So for a core alone, `check` tests addresses too. Make this *S-box*, a
# cipher's public table, read the same addresses for every index.

# %%
substitute_c = lab.write(
    "substitute.c",
    r"""
#include "toy.h"

static const uint8_t TABLE[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};

/* TABLE[index], for an index under 16. */
uint32_t substitute(uint32_t index)
{
    // BEGIN SOLUTION
    uint32_t found = 0;
    for (uint32_t i = 0; i < 16; i++) {
        found |= TABLE[i] & hide(-(((i ^ index) - 1) >> 31));
    }
    return found;
    // INSTEAD
    // return TABLE[index & 15];
    // END SOLUTION
}
""",
)

# %%
lab.check("substitute", substitute_c)

# %% [markdown]
# Last, ask about power. Each way to leak is a *channel*, and `check` leaves this one out unless you
# name it. It tests each part of the simulated core that holds or carries a word, alone and without
# noise.

# %%
evaluate.check(
    evaluate.Subject(
        [multiply_c, reduce_c], call="multiply(secret16, 1234)", channels=["power"], traces=500
    )
).reason

# %% [markdown]
# ## Questions
#
# 1. The first `reduce` passed on the M4 at `-O2`. Why not ship it for that chip?
#
#    > The pass depends on a choice that the optimiser made. A debug build, another compiler or a
#    > move to an M0 brings the branch back, and no ordinary test would notice.
#
# 2. The M3 and the M4 run the same long multiply, yet `chacha20-poly1305-umull` leaks on only one.
#    Could you have found that by reading its instructions?
#
#    > Not from that alone. The M3's long multiply, whose result has 64 bits, stops early for small
#    > operands, and the M4's always takes one cycle. You need the core's timing as well as the
#    > instructions.
#
# 3. Explain the verdicts of `divide`, row by row.
#
#    > The M0 has no divider, so it calls a helper full of branches. The M3 and M4 have one, whose
#    > time depends on its operands, and GCC uses it at `-Os` since it is short. Otherwise GCC
#    > multiplies by a reciprocal, with the long multiply: safe on the M4, and not on the M3.
#
# 4. What did fixing `multiply` cost? Compare the two pictures.
#
#    > Every key now takes all 16 additions, as the worst key did before, and more time for the
#    > masks: far more on an 8-bit core. Constant time is at best the time of the worst case.
#
# 5. Why does the exercises' check compare answers, as well as running `check`?
#
#    > `return 0;` runs in constant time. `check` does not test whether the code is correct.
#
# 6. Your fixed code still leaks on `power`. Where, and what would help?
#
#    > The masks are all ones or all zeros, which is the largest difference in weight that there
#    > can be, and every sum depends on the key. That needs the random shares of lab 6.
#
# 7. How would you keep a product constant-time for ten years?
#
#    > Run `check` on the exact build that ships, for its real core, on every commit. Keep one known
#    > leak in the suite too, to show that the check can still find one.
