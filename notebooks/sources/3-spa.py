# %% [markdown]
# # Lab 3: SPA
#
# In lab 2 the time of a whole multiplication gave you 4 bits of the hash key H. A power trace shows
# the time of each iteration separately. Reading a secret directly from one trace is *simple power
# analysis* (SPA).
#
# **Goals.** In about 90 minutes you will:
#
# - read bits of H from a trace by eye;
# - write a program that reads all 128 from one trace;
# - use H to *forge* a message: to make one that the target accepts, without ever learning the key.
#
# **Prerequisites.** Labs 1 and 2.

# %% tags=["parameters"]
TARGET = "simulator"  # or the board on your ChipWhisperer, such as "cwlite-arm" or "cwlite-xmega"

# %%
from collections import Counter

import numpy as np

from leaklab import analysis, capture, ciphers, course, evaluate
from leaklab.analysis import plots

lab = course.Lab(3, TARGET)
lab

# %% [markdown]
# ## Your own copy
#
# An *iteration* is one pass through a loop. Each of the 128 in `gcm-nct` adds `v` to the sum only
# if its bit of H is 1, and then always shifts `v`. Learn what that looks like on a copy of the
# device, with a key of your own.
#
# Let it send the same message as the victim will. The header, or associated data, is not
# encrypted, and it is the block that this multiplication takes.


# %%
def device(key=None):
    message = {"aad": b"From account 001", "plaintext": b"Pay 002 $0000010"}
    return lab.experiment("gcm-nct", region="mac", key=key, inputs=lambda index, rng: message)


own = device(key=bytes(16))
own_trace = lab.record(own, "own", 1).scaled(0)
own_bits = np.unpackbits(np.frombuffer(ciphers.hash_key(own.key), np.uint8)).astype(int)

listing = capture.listing(own)
runs = Counter(step.address for step in listing)
print(f"Your H has {own_bits.sum()} ones.")
counted = sorted(Counter(runs.values()).items(), reverse=True)
lab.table("The firmware", ("times run", "instructions"), counted, simulated=True)

# %% [markdown]
# The instructions that ran 128 times are the shift and the loop. Those that ran once for each 1
# are the addition. Others are the reduction, and an outer loop that fetches H a word at a time.
#
# So the listing says when each shift began. An addition comes just before it, and lengthens the
# iteration by a fixed `cost`. That gives the cycle at which each iteration starts.

# %%
last_added = max(n for n, step in enumerate(listing) if runs[step.address] == own_bits.sum())
shift = next(step for step in listing[last_added:] if runs[step.address] == 128)
shifts = np.array([step.start for step in listing if step.address == shift.address])
gaps = np.diff(shifts)
shortest = gaps.min()
cost = gaps[own_bits[1:] == 1].min() - shortest
starts = shifts - cost * own_bits
print(f"A 0 takes at least {shortest} cycles, and a 1 takes {cost} more.")

window = range(starts[0] - shortest, starts[10])
axes = lab.axes("The first ten iterations on your own copy", "Clock cycle", "Power")
axes.plot(window, own_trace[window], linewidth=1)
for start, end, bit in zip(starts[:10], starts[1:], own_bits, strict=False):
    axes.axvline(start, color="grey", linewidth=0.6)
    axes.axvspan(start, start + cost * bit, color="silver", alpha=0.5, linewidth=0)
    axes.text((start + end) / 2, 0.92, bit, transform=axes.get_xaxis_transform(), size=14)
axes.margins(x=0, y=0.15)
axes.figure

# %% [markdown]
# ## By eye
#
# Each addition above is shaded. Find a feature that the 1s have and the 0s do not. On an ARM it is
# small: the tall peak that ends the previous iteration falls later, with a step on its right side.
# Its left side is sometimes higher too, but that is the reduction, and says nothing about H.
#
# ### Exercise 1
#
# The next trace has another key, the same for the whole class. Write down the first 8 bits of its
# H. Each bit tells you where the next one starts, so work from left to right.

# %%
practice = lab.record(device(key=bytes(range(16))), "practice", 1, secrets=False)
axes = lab.axes("Another key. Bit 0 starts at the line", "Clock cycle", "Power")
axes.plot(window, practice.scaled(0)[window], linewidth=1)
axes.axvline(starts[0], color="black", linestyle="--", linewidth=1)
axes.minorticks_on()
axes.grid(axis="x", which="both", linewidth=0.3)
axes.margins(x=0)
axes.figure

# %% [markdown]
# To compare two iterations closely, zoom in here. Point at a sample to read its cycle.

# %%
evaluate.view(practice, zoom=(window.start, window.stop))

# %%
# BEGIN SOLUTION
first_bits = "11000110"
# INSTEAD
# first_bits = "????????"
# END SOLUTION

# %%
lab.check("by_eye", first_bits)

# %% [markdown]
# ## By code
#
# A program can do what your eye did: learn how a 0 and a 1 begin, and decide which of the two each
# iteration resembles more.
#
# ### Exercise 2
#
# Cut a piece of `length` samples from the start of each iteration. The mean of the pieces for 0
# bits is the *template* for 0, and the mean of the others is the template for 1.


# %%
def learn(trace, starts, bits, length):
    """`starts` and `bits` are arrays. Returns (the template for 0, the template for 1)."""
    # BEGIN SOLUTION
    pieces = np.array([trace[start : start + length] for start in starts])
    return pieces[bits == 0].mean(axis=0), pieces[bits == 1].mean(axis=0)
    # END SOLUTION


# %%
lab.check("learn", learn)

# %%
templates = np.asarray(learn(own_trace, starts, own_bits, shortest))
axes = lab.axes("The two templates", "Cycle, from the start of the iteration", "Mean power")
axes.plot(templates[0], "o-", label="a 0")
axes.plot(templates[1], "s--", label="a 1")
axes.locator_params(axis="x", integer=True)
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes.figure

# %% [markdown]
# ### Exercise 3
#
# Score a piece against a template. The trace's level drifts, so first subtract the piece's mean
# from the piece, and the template's mean from the template. The *mismatch* is then the sum of the
# squared differences.


# %%
def mismatch(piece, template):
    # BEGIN SOLUTION
    difference = (piece - piece.mean()) - (template - template.mean())
    return (difference**2).sum()
    # END SOLUTION


# %%
lab.check("mismatch", mismatch)

# %% [markdown]
# ### Exercise 4
#
# The victim's iterations start at other times than yours, since each 1 delays all that follows by
# `cost`. Subtract your own delays, and you have the `earliest` cycle at which each iteration could
# start: its time if every bit before it were 0.
#
# Now read a trace from left to right. Give each iteration the bit whose template fits better, and
# keep track of the total delay.

# %%
earliest = shifts - cost * np.cumsum(own_bits)


# %%
def read_bits(trace, templates, earliest, cost):
    """Returns a list with a 0 or a 1 for each entry of `earliest`."""
    # BEGIN SOLUTION
    bits = []
    for start in earliest:
        piece = trace[start + cost * sum(bits) :][: len(templates[0])]
        bits.append(int(mismatch(piece, templates[1]) < mismatch(piece, templates[0])))
    return bits
    # END SOLUTION


# %%
lab.check("read_bits", read_bits)

# %% [markdown]
# Now the victim, whose key is different for each student. You get one trace, and its set holds no
# key. The trace is padded so that a wrong reading cannot go past its end.

# %%
victim = device()
seen = lab.record(victim, "victim", 1, secrets=False)
trace = np.pad(seen.scaled(0), (0, 128 * cost))
h = np.packbits(np.array(read_bits(trace, templates, earliest, cost), np.uint8)).tobytes()
print("Read:     ", h.hex())
print("The truth:", ciphers.hash_key(victim.key).hex())

# %% [markdown]
# ## The forgery
#
# H is not the key, so what can an attacker do with it? GCM makes a message's ciphertext and tag
# like this:
#
# ```
# ciphertext = plaintext XOR keystream
# tag        = GHASH(H, aad, ciphertext) XOR pad
# ```
#
# The *keystream* and the *pad* are bytes that look random. They come from the key and the *nonce*
# alone. That is a public number, which the sender changes for each message.
#
# ### Exercise 5
#
# Write GHASH. Start with a sum of 0. For each block, XOR it into the sum and multiply the sum by H.
# The multiplication is lab 2's, and `blocks_of` gives the blocks: the associated data, the
# ciphertext, and last their lengths.


# %%
def multiply(v, h):
    z = 0
    for i in range(128):
        z ^= v & -(h >> (127 - i) & 1)
        v = (v >> 1) ^ ((0xE1 << 120) & -(v & 1))
    return z


def blocks_of(aad, ciphertext):
    data = b"".join(part + bytes(-len(part) % 16) for part in (aad, ciphertext))
    data += (8 * len(aad)).to_bytes(8) + (8 * len(ciphertext)).to_bytes(8)
    return [int.from_bytes(data[at : at + 16]) for at in range(0, len(data), 16)]


def ghash(h, aad, ciphertext):
    """From bytes, returns 16 bytes. `int.from_bytes` and `.to_bytes(16)` convert."""
    # BEGIN SOLUTION
    total = 0
    for block in blocks_of(aad, ciphertext):
        total = multiply(total ^ block, int.from_bytes(h))
    return total.to_bytes(16)
    # END SOLUTION


# %%
lab.check("ghash", ghash)

# %% [markdown]
# ### Exercise 6
#
# You intercepted the victim's message, and you know its plaintext. Calculate its keystream and its
# pad, and use them again for another text, of any length. You know only as much keystream as the
# victim used, so `encrypt` guesses the rest.


# %%
def xor(first, second):
    return bytes(a ^ b for a, b in zip(first, second, strict=True))


def encrypt(text, keystream):
    """Returns as many bytes as `text` has. Where the keystream ends, it continues with zeros."""
    return xor(text, keystream.ljust(len(text), b"\0")[: len(text)])


def forge(h, aad, ciphertext, tag, old_text, new_text):
    """Returns the new (ciphertext, tag)."""
    # BEGIN SOLUTION
    keystream, pad = xor(ciphertext, old_text), xor(tag, ghash(h, aad, ciphertext))
    altered = encrypt(new_text, keystream)
    return altered, xor(ghash(h, aad, altered), pad)
    # END SOLUTION


# %%
lab.check("forge", forge)

# %% [markdown]
# Now your target acts as the bank, which shares the victim's key. `lab.send` gives it a message,
# and returns what it decrypted, or `None` if it rejected the tag.
#
# Write a `NEW_TEXT` of your own, and keep the `b` that makes it bytes. Try a shorter one, and a
# longer one: the bank accepts that too, but what does it read after byte 16?

# %%
NEW_TEXT = b"Pay 666 $9999999"

nonce, aad, sent, tag = (bytes(seen.columns[n][0]) for n in ("nonce", "aad", "ciphertext", "tag"))


def bank(ciphertext, tag):
    text = lab.send(victim, nonce, aad, ciphertext, tag)
    return "rejects it" if text is None else f"accepts {text}"


new_ciphertext, new_tag = forge(h, aad, sent, tag, b"Pay 002 $0000010", NEW_TEXT)
print("The real message:        the bank", bank(sent, tag))
print("Altered, with its tag:   the bank", bank(new_ciphertext, tag))
print("Altered, with your tag:  the bank", bank(new_ciphertext, new_tag))

# %% [markdown]
# ## With less help
#
# The kit's attack needs no copy of the device and no listing. It learns its templates from the
# victim's trace itself.

# %%
any_message = lab.record(lab.experiment("gcm-nct", region="mac"), "any-message", 1, secrets=False)
found = analysis.spa(any_message)
plots.spa_bits(any_message, found)

# %%
evaluate.forge(any_message, found.secret) if found.secret else found

# %% [markdown]
# Every iteration of `gcm-ct` takes the same time, so there a long search finds nothing.

# %%
constant = lab.record(lab.experiment("gcm-ct", region="mac"), "gcm-ct", 1, secrets=False)
analysis.spa(constant)

# %% [markdown]
# But a mask of all ones draws more power than a mask of zeros. Where the noise is low, the *height*
# of one trace gives the bits that its timing hides. This reading depends far more than yours did on
# the *probe*, the part that picks up the current, so a real board may not give it.

# %%
analysis.spa(constant, amplitude=True)

# %% [markdown]
# ## Questions
#
# 1. The victim changes its key after every message. Does that stop this attack?
#
#    > No. One trace is enough, so an attacker who delays the message can alter it. Changing keys
#    > helps only against attacks that need many traces, such as lab 5's.
#
# 2. With H, can you decrypt the victim's other messages? Can you forge with a nonce that you have
#    never seen?
#
#    > Neither. The keystream and the pad come from AES under the key, and H does not give the key.
#    > You can alter any message that you intercept, under its own nonce.
#
# 3. The bank rejects a nonce that it has seen before. Is it safe?
#
#    > Only from *replays*, which send an old message again. The attacker drops the real message,
#    > and sends the forgery instead.
#
# 4. Noise makes your program misread bit 40. What happens to the rest? How could you do better?
#
#    > The delay is now wrong, so the later pieces are cut in the wrong places. Follow several
#    > possible readings and take the best at the end, as the kit does. Or average several traces:
#    > with one key and one header, they are aligned. The bank will tell you when your H is correct.
#
# 5. Why did your copy have to send the victim's header? Is that hard for an attacker?
#
#    > The header decides the values of `v`, and which iterations have a reduction. On some cores a
#    > reduction takes time, which `earliest` then includes. It is not hard: the header is public,
#    > and the copy can be measured afterwards.
#
# 6. Why does `gcm-ct` still reveal H in one simulated trace? What might stop that?
#
#    > Each bit of H becomes a whole word of ones or of zeros, the largest difference that data can
#    > make. Code that handles many bits of H at once leaks less about each, and masking, in lab 6,
#    > makes the values random.
